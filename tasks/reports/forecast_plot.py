"""The forecast at a glance, for the Prefect UI."""

import math

import pandas as pd

from slopecast.models.forecasters.registry import ISSUED

_MOST_STATIONS = 12
_HORIZONS_OF_PAST = 5


def forecast_plot(aligned: pd.DataFrame, forecast: pd.DataFrame, title: str) -> bytes:
    """A PNG of the fastest stations' recent displacement and forecast fans."""
    from . import charts

    issued = forecast[forecast["model"] == ISSUED]
    # The fastest stations are those that matter most.
    moving = issued.groupby("station")["displacement_mm"].agg(lambda mm: mm.iloc[-1] - mm.iloc[0])
    stations = sorted(moving.nlargest(_MOST_STATIONS).index)
    if len(moving) > _MOST_STATIONS:
        title += f": the {_MOST_STATIONS} fastest of {len(moving)} stations"
    columns = min(len(stations), 3)
    rows = math.ceil(len(stations) / columns)
    size = 2 + 3.2 * columns, 0.6 + 2.8 * rows
    with charts.styled():
        chart, grid = charts.figure(rows, columns, size=size, squeeze=False)
        for axes, station in zip(grid.flat, stations, strict=False):
            future = issued[issued["station"] == station]
            past = aligned[aligned["station"] == station].tail(
                _HORIZONS_OF_PAST * max(len(future), 6)
            )
            axes.plot(
                "date", "displacement_mm", ".-", data=past, color=charts.INK, label="Readings"
            )
            axes.plot(
                "date", "displacement_mm", ".-", data=future, color=charts.BLUE, label="Forecast"
            )
            for level, alpha in (80, 0.35), (95, 0.15):
                bounds = future[f"lower_{level}_mm"], future[f"upper_{level}_mm"]
                style = {"color": charts.BLUE, "alpha": alpha, "linewidth": 0}
                axes.fill_between(future["date"], *bounds, label=f"{level}% interval", **style)
            charts.few_dates(axes)
            axes.set(title=station, ylabel="Displacement (mm)")
        for unused in grid.flat[len(stations) :]:
            unused.remove()
        chart.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        chart.suptitle(title)
        return charts.png(chart)
