"""Draw the figures that experiments describe."""

from itertools import cycle
from math import ceil
from typing import Any

import numpy as np

from slopecast.models.studies.result import Figure, Panel, Series
from slopecast.tasks.reports import charts

_WIDTH_INCHES = 9.5
_PANEL_INCHES = 2.3
_COLOURS = [colour for colour in charts.PALETTE if colour != charts.INK]
_DASHES = ["-", "-.", ":"]
_LONGEST_MARKED_LINE = 15


@charts.styled()
def draw(figure: Figure) -> bytes:
    """A PNG, with one legend for all panels."""
    rows = ceil(len(figure.panels) / figure.columns)
    size = _WIDTH_INCHES, 0.8 + rows * _PANEL_INCHES
    canvas, grid = charts.figure(rows, figure.columns, size=size, squeeze=False)
    labels = dict.fromkeys(
        series.label
        for panel in figure.panels
        for series in panel.series
        if series.kind != "observed"
    )
    looks = cycle([(colour, dash) for dash in _DASHES for colour in _COLOURS])
    styles = dict(zip(labels, looks, strict=False))
    legend: dict[str, Any] = {}
    for axes, panel in zip(grid.flat, figure.panels, strict=False):
        _draw_panel(axes, panel, styles)
        handles, names = axes.get_legend_handles_labels()
        legend |= dict(zip(names, handles, strict=True))
    for axes in grid.flat[len(figure.panels) :]:
        axes.remove()
    if len(legend) > 1:
        canvas.legend(legend.values(), legend, loc="outside lower center", ncols=5)
    return charts.png(canvas, dpi=130)


def _draw_panel(axes: Any, panel: Panel, styles: dict[str, tuple[str, str]]) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label, axisbelow=True)
    stacked: Any = 0.0
    for series in panel.series:
        x, y = np.asarray(series.x), np.asarray(series.y, dtype=float)
        colour, dash = styles.get(series.label, (charts.INK, "-"))
        look = {"label": series.label, "color": colour}
        match series.kind:
            case "line":
                marker = "." if len(x) <= _LONGEST_MARKED_LINE else ""
                axes.plot(x, y, linestyle=dash, marker=marker, linewidth=1.4, **look)
            case "reference":
                axes.plot(x, y, linestyle="--", linewidth=1, **look)
            case "observed":
                axes.plot(x, y, "o", markersize=2.8, zorder=3, **look)
            case "band":
                axes.fill_between(x, y, series.upper, alpha=0.25, linewidth=0, **look)
            case "stack":
                axes.fill_between(x, stacked, stacked + y, linewidth=0, **look)
                stacked = stacked + y
    if bars := [series for series in panel.series if series.kind == "bars"]:
        _draw_bars(axes, bars, styles)


def _draw_bars(axes: Any, bars: list[Series], styles: dict[str, tuple[str, str]]) -> None:
    names = list(dict.fromkeys(str(name) for series in bars for name in series.x))
    width = 0.8 / len(bars)
    for place, series in enumerate(bars):
        centres = [names.index(str(name)) - 0.4 + (place + 0.5) * width for name in series.x]
        axes.bar(centres, series.y, width, label=series.label, color=styles[series.label][0])
    slanted = {"rotation": 30, "ha": "right"} if max(map(len, names), default=0) > 5 else {}
    axes.set_xticks(range(len(names)), names, **slanted)
    axes.grid(axis="x", visible=False)
