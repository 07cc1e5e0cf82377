"""What the bulletin's charts have in common.

Titles and keys are written by the page, not drawn: they wrap on a phone, and no user's text ever
reaches an SVG.
"""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import dates, ticker

from slopecast.models.alerts.levels import LEVELS
from slopecast.tasks.reports import charts

LEVEL_COLOURS = dict(
    zip(LEVELS, ["#C4C9CF", charts.GREEN, "#E3CB1E", "#E67E00", "#A51C30"], strict=True)
)
_WIDTH_IN = 5.2
_MARGINS_IN = {"left": 0.68, "right": 0.55, "top": 0.08, "bottom": 0.42}

Mark = Literal["line", "area", "dot"]


class Chart:
    """Panels that share their x axis. Margins are fixed, since a layout engine draws twice."""

    def __init__(self, title: str, heights_in: list[float], caption: str = "") -> None:
        self.title, self.caption = title, caption
        # The page leaves such a chart out once readings have overtaken the forecast.
        self.shows_forecast = False
        self.keys: list[dict[str, Any]] = []
        height = sum(heights_in) + _MARGINS_IN["top"] + _MARGINS_IN["bottom"]
        margins = {
            "left": _MARGINS_IN["left"] / _WIDTH_IN,
            "right": 1 - _MARGINS_IN["right"] / _WIDTH_IN,
            "top": 1 - _MARGINS_IN["top"] / height,
            "bottom": _MARGINS_IN["bottom"] / height,
            "hspace": 0.1,
        }
        self.canvas, panels = charts.figure(
            len(heights_in),
            size=(_WIDTH_IN, height),
            sharex=True,
            squeeze=False,
            height_ratios=heights_in,
            gridspec_kw=margins,
        )
        self.canvas.set_layout_engine(None)
        self.panels = list(panels[:, 0])
        for panel, panel_height in zip(self.panels, heights_in, strict=True):
            few_ticks(panel, max(round(panel_height * 2.5), 3))

    def key(self, label: str, colour: str, mark: Mark = "line", opacity: float = 1) -> None:
        """Add an entry to the chart's key."""
        self.keys.append({"label": label, "colour": colour, "mark": mark, "opacity": opacity})

    def line(self, panel: Any, x: Any, y: Any, label: str, colour: str, **style: Any) -> None:
        """Draw a line, and add it to the key."""
        panel.plot(x, y, color=colour, **{"linewidth": 1.4, **style})
        self.key(label, colour)
        self.keys[-1]["dashes"] = [2 * length for length in style.get("dashes", ())]

    def band(self, panel: Any, x: Any, low: Any, high: Any, label: str, opacity: float) -> None:
        """Shade a range, and add it to the key."""
        panel.fill_between(x, low, high, color=charts.BLUE, alpha=opacity, linewidth=0)
        self.key(label, charts.BLUE, "area", opacity)

    def finish(self, over_time: bool = True) -> dict[str, Any]:
        """The title, caption, key and SVG, for the template."""
        if over_time:
            charts.few_dates(self.panels[-1])
        # Several charts share a page, on which an id must be unique.
        svg = re.sub(r'<g id="[^"]*"', "<g", charts.svg(self.canvas))
        words = {"title": self.title, "caption": self.caption, "keys": self.keys}
        return words | {"shows_forecast": self.shows_forecast, "svg": svg}


def few_ticks(panel: Any, most: int) -> None:
    """Label the y axis with at most so many plain, round numbers."""
    panel.set_axisbelow(True)
    panel.yaxis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
    panel.ticklabel_format(axis="y", useOffset=False, style="plain")


def period_edges(ends: pd.Series, step_days: float) -> Any:
    """Where bars for periods that end on these days begin and end."""
    days = dates.date2num(ends)
    return np.append(days[0] - step_days, days)


def bars(panel: Any, edges: Any, top: Any, colour: str, bottom: Any = 0.0) -> None:
    """Adjoining bars as one shape, which costs the same however many there are."""
    low, high = (np.repeat(np.broadcast_to(end, len(edges) - 1), 2) for end in (bottom, top))
    panel.fill_between(np.repeat(edges, 2)[1:-1], low, high, color=colour, linewidth=0)
