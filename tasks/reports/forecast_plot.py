"""The forecast at a glance, for the Prefect UI."""

import pandas as pd

from slopecast.models.record.screening import ACCEPTED

from .overtaken import current_forecast
from .situation import worst_first

_MOST_STATIONS = 8
_HORIZONS_OF_PAST = 4
_MOST_MARKERS, _MOST_VERTICES = 80, 1500
# The UI's column of text is this wide, so the labels keep their size in it.
_WIDTH_IN = 5.6


def forecast_plot(readings: pd.DataFrame, alerts: pd.DataFrame, forecast: pd.DataFrame) -> str:
    """An SVG of the worst stations' readings, up to the newest, and the forecasts that stand."""
    from . import charts

    standing, withheld = current_forecast(forecast, alerts)
    ranked = worst_first(alerts)
    stations = ranked[:_MOST_STATIONS]
    origin = forecast["origin"].max()
    since = origin - _HORIZONS_OF_PAST * (forecast["date"].max() - origin)
    recent = readings[(readings["status"] == ACCEPTED) & (readings["date"] >= since)]
    with charts.styled():
        size = _WIDTH_IN, 0.5 + 2.1 * len(stations)
        chart, grid = charts.figure(len(stations), size=size, squeeze=False)
        for axes, station in zip(grid.flat, stations, strict=True):
            past = recent[recent["station"] == station]
            past = past[:: -(1 + len(past) // _MOST_VERTICES)]
            marks = ".-" if len(past) <= _MOST_MARKERS else "-"
            axes.plot(
                past["date"], past["displacement_mm"], marks, color=charts.INK, label="Readings"
            )
            if len(future := standing[standing["station"] == station]):
                dates = future["date"]
                axes.plot(
                    dates, future["displacement_mm"], ".-", color=charts.BLUE, label="Forecast"
                )
                for level, alpha in (80, 0.35), (95, 0.15):
                    bounds = future[f"lower_{level}_mm"], future[f"upper_{level}_mm"]
                    style = {"color": charts.BLUE, "alpha": alpha, "linewidth": 0}
                    axes.fill_between(dates, *bounds, label=f"{level}% range", **style)
            charts.few_dates(axes)
            title = station + (": forecast withheld" if station in withheld else "")
            axes.set(title=title, ylabel="Displacement (mm)")
        keys = max(
            (axes.get_legend_handles_labels() for axes in grid.flat), key=lambda key: len(key[0])
        )
        chart.legend(*keys, loc="outside lower center", ncols=4)
        if len(ranked) > len(stations):
            chart.suptitle(f"The {len(stations)} most urgent of {len(ranked)} stations")
        return charts.svg(chart)
