"""The bulletin's charts. Import this inside a stage: matplotlib is slow to load."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker

from slopecast.models.alerts.levels import LEVELS, RAISED
from slopecast.models.record.drivers import DRIVER_BY_COLUMN, DRIVERS, RAINFALL
from slopecast.models.record.periods import PERIODS_PER_YEAR, Step
from slopecast.tasks.reports.charts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PURPLE,
    SKY,
    styled,
)
from slopecast.tasks.reports.published import Published
from slopecast.tasks.reports.wording import label, millimetres

from .drawing import LEVEL_COLOURS, Chart, bars, few_ticks, period_edges

_RECENT_PERIODS: dict[Step, int] = {"month": 36, "week": 78, "day": 120}
_DASHES = [(4, 1.5), (1.2, 1.2), (6, 1.5, 1.2, 1.5), (2.5, 2.5), (8, 2)]
_MOST_MARKERS = 80
# So many times the warning threshold.
_SURGE = 8
# Branch weights that never shift by this much would be drawn as solid blocks, which say nothing.
_LEAST_SHIFT_OF_WEIGHT = 0.05


class StationPlots:
    """The charts of one station."""

    def __init__(
        self, published: Published, station: str, step: Step, forecast_stands: bool
    ) -> None:
        self.published, self.station, self.step = published, station, step
        self.alerts = published.rows("alerts", station=station)
        self.forecast = published.issued("forecast", station) if forecast_stands else pd.DataFrame()
        self.readings = self.alerts.drop_duplicates("reading_time")
        self.recent = max(_RECENT_PERIODS[step], 3 * len(self.forecast))

    @styled()
    def charts(self, in_full: bool) -> list[dict[str, Any]]:
        """The finished chart of displacement and, if `in_full`, all the others that have data."""
        charts = [self._displacement()]
        if in_full:
            charts += [self._velocity(), *self._past_forecasts(), *self._components()]
            charts += [*self._explanations(), *self._scenarios()]
        return [chart.finish() for chart in charts]

    def _displacement(self) -> Chart:
        readings = self.readings.tail(self.recent)
        drivers = self.published.rows("aligned", station=self.station)
        if len(drivers):
            drivers = drivers[drivers["date"] >= readings["date"].iloc[0]].dropna(axis=1, how="all")
        has_drivers = len(drivers) and DRIVER_BY_COLUMN.keys() & set(drivers)
        title = "Displacement and forecast" if len(self.forecast) else "Displacement"
        chart = Chart(title, [2.0, 1.0] if has_drivers else [3.0])
        panel = chart.panels[0]
        self._readings(chart, readings)
        if len(self.forecast):
            chart.shows_forecast = True
            fan = self._from_origin(self.forecast)
            chart.line(panel, fan["date"], fan["displacement_mm"], "Forecast", BLUE)
            for level, opacity in (80, 0.3), (95, 0.14):
                bounds = fan[f"lower_{level}_mm"], fan[f"upper_{level}_mm"]
                chart.band(panel, fan["date"], *bounds, f"{level}% range", opacity)
        if has_drivers:
            self._drivers(chart, drivers)
        return chart

    def _readings(self, chart: Chart, readings: pd.DataFrame) -> None:
        x, y = readings["reading_time"], readings["displacement_mm"]
        marker = "." if len(readings) <= _MOST_MARKERS else ""
        chart.line(chart.panels[0], x, y, "Readings", INK, marker=marker, markersize=4)
        chart.panels[0].set_ylabel("Displacement (mm)")

    def _from_origin(self, path: pd.DataFrame) -> pd.DataFrame:
        """A forecast's rows, led by the reading that it starts from."""
        origin = self.alerts[self.alerts["date"] <= path["origin"].iloc[0]].iloc[-1]
        start = dict.fromkeys(path.filter(like="_mm"), origin["displacement_mm"])
        return pd.concat([pd.DataFrame([start | {"date": origin["reading_time"]}]), path])

    def _drivers(self, chart: Chart, drivers: pd.DataFrame) -> None:
        panel = chart.panels[1]
        if RAINFALL in drivers:
            bars(panel, self._edges(drivers), drivers[RAINFALL], SKY)
            chart.key(f"Rain per {self.step}", SKY, "area")
            panel.set(ylabel="Rain (mm)", ylim=(0, None))
        levels = [driver.column for driver in DRIVERS if driver.kind == "level"]
        if level := next((name for name in levels if name in drivers), None):
            if RAINFALL in drivers:
                panel = panel.twinx()
                panel.grid(False)
                few_ticks(panel, 3)
            edges = self._edges(drivers)
            chart.line(panel, (edges[1:] + edges[:-1]) / 2, drivers[level], label(level), PURPLE)
            panel.set_ylabel("Level (m)")

    def _velocity(self) -> Chart:
        alerts = self.alerts
        chart = Chart(
            "Velocity, thresholds and past levels",
            [2.35, 0.65],
            f"Each {self.step} is judged only by what was known then. Its velocity and thresholds "
            f"are those of the window that raised its level, or else of about a {self.step}.",
        )
        panel, strip = chart.panels
        velocity, edges = alerts["velocity_mm_per_day"], self._edges(alerts)
        middles = (edges[1:] + edges[:-1]) / 2
        marker = "." if len(alerts) <= _MOST_MARKERS else ""
        chart.line(panel, middles, velocity, "Velocity", INK, linewidth=1, marker=marker, ms=3)
        direction = -1 if velocity.sum() < 0 else 1
        thresholds = direction * alerts[[f"{level}_mm_per_day" for level in RAISED]].ffill()
        # The scale is set by the movement and today's warning threshold. Alarm may lie beyond it.
        panel.update_datalim([(middles[-1], 0), (middles[-1], thresholds.fillna(0).iloc[-1, 1])])
        # On a linear scale, a surge would flatten the thresholds and all that went before it.
        if velocity.abs().max() > _SURGE * (knee := abs(thresholds.iloc[-1, 1])):
            panel.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(knee)))
            panel.yaxis.set_major_formatter("{x:g}")
        panel.autoscale_view()
        panel.set(ylim=panel.get_ylim(), ylabel="Velocity (mm/day)")
        for level, column, dashes in zip(RAISED, thresholds, _DASHES, strict=False):
            style = {"dashes": dashes, "drawstyle": "steps-mid"}
            name = f"{level.capitalize()} threshold"
            chart.line(panel, middles, thresholds[column], name, LEVEL_COLOURS[level], **style)

        # Height tells the levels apart too, for print and for colour-blind readers.
        for rank, level in enumerate(LEVELS):
            heights = np.where(alerts["level"] == level, max(rank, 0.5), np.nan)
            bars(strip, edges, heights, LEVEL_COLOURS[level])
        strip.set_ylim(0, len(LEVELS) - 1)
        strip.set_yticks(range(1, len(LEVELS)), LEVELS[1:], fontsize=8)
        return chart

    def _past_forecasts(self) -> Iterator[Chart]:
        past = self.published.issued("backtest", self.station, horizon=1)
        if past.empty or past["observed_mm"].isna().all():
            return
        past = past[past["date"] <= past["origin"].max()].tail(self.recent)
        moved = past.filter(like="_mm").sub(past["origin_mm"], axis=0)
        chart = Chart(
            f"Past forecasts, one {self.step} ahead",
            [2.2],
            "A backtest: each forecast used only what was known at its origin.",
        )
        panel, dates = chart.panels[0], past["date"]
        panel.plot(dates, moved["observed_mm"], ".", color=INK, markersize=5, zorder=3)
        chart.key("Observed", INK, "dot")
        chart.line(panel, dates, moved["displacement_mm"], "Forecast", BLUE)
        chart.band(panel, dates, moved["lower_80_mm"], moved["upper_80_mm"], "80% range", 0.25)
        chart.line(panel, dates, moved["origin_mm"], "No change", ORANGE, dashes=_DASHES[0])
        panel.set_ylabel(f"Movement (mm/{self.step})")
        yield chart

    def _components(self) -> Iterator[Chart]:
        parts = self.published.rows("components", station=self.station, method="tsd")
        if len(parts) < 2:
            return
        chart = Chart(
            "Trend, periodic and random parts",
            [1.0, 1.2],
            "These describe the whole record with hindsight. No forecast or level uses them.",
        )
        upper, lower = chart.panels
        chart.line(upper, parts["date"], parts["trend_mm"], "Trend", INK)
        chart.line(lower, parts["date"], parts["periodic_mm"], "Periodic", BLUE)
        chart.line(lower, parts["date"], parts["random_mm"], "Random", ORANGE, linewidth=0.9)
        upper.set_ylabel("Trend (mm)")
        lower.set_ylabel("Others (mm)")
        yield chart

    def _explanations(self) -> Iterator[Chart]:
        explained = self.published.rows("explanations", station=self.station)
        # An open period has been read, but what is said of it is still a forecast.
        origins = self.published.rows("forecast").get("origin", ())
        last_read = min([self.readings["date"].iloc[-1], *origins[:1]])
        for (model, unit), rows in (
            explained.groupby(["model", "unit"], sort=False) if len(explained) else ()
        ):
            parts = rows.pivot_table("value", "date", "part", sort=False).sort_index()
            parts = parts if len(self.forecast) else parts.loc[:last_read]
            if parts.empty:
                continue
            parts = parts.tail(self.recent).fillna(0)
            if unit != "mm" and (parts.max() - parts.min()).max() < _LEAST_SHIFT_OF_WEIGHT:
                continue
            subject = "Drivers' contributions" if unit == "mm" else "Branch weights"
            caption = "What the model attributes movement to, which is not proof of a cause."
            chart = Chart(f"{subject}: {model}", [2.2], caption)
            panel, edges = chart.panels[0], self._edges(parts.reset_index())
            above, below = np.zeros((2, len(parts)))
            for (part, values), colour in zip(parts.items(), cycle(PALETTE), strict=False):
                base = np.where(values >= 0, above, below)
                bars(panel, edges, base + values, colour, base)
                chart.key(label(part), colour, "area")
                above, below = above + values.clip(lower=0), below + values.clip(upper=0)
            if parts.index[-1] > last_read:
                chart.shows_forecast = True
                panel.axvspan(last_read, parts.index[-1], color=GREY, alpha=0.15, linewidth=0)
                chart.key("Forecast", GREY, "area", 0.15)
            panel.set_ylabel(f"Movement (mm/{self.step})" if unit == "mm" else "Weight (0 to 1)")
            yield chart

    def _scenarios(self) -> Iterator[Chart]:
        scenarios = self.published.rows("scenarios", station=self.station)
        if scenarios.empty or self.forecast.empty:
            return
        notes = [note for note in scenarios["note"].dropna().unique() if note]
        chart = Chart("Scenarios", [2.2], " ".join(notes))
        chart.shows_forecast = True
        self._readings(chart, self.readings.tail(max(scenarios["horizon"].max(), 6)))
        styles = zip(cycle(PALETTE[:6]), cycle(_DASHES), strict=False)
        paths = scenarios.groupby("scenario", sort=False)
        for (name, rows), (colour, dashes) in zip(paths, styles, strict=False):
            path = self._from_origin(rows)
            outside = ", beyond past conditions" if rows["outside_training"].any() else ""
            moved_mm = path["displacement_mm"].iloc[-1] - path["displacement_mm"].iloc[0]
            name = f"{name} ({millimetres(moved_mm)} mm{outside})"
            x, y = path["date"], path["displacement_mm"]
            chart.line(chart.panels[0], x, y, name, colour, dashes=dashes)
        yield chart

    def _edges(self, table: pd.DataFrame) -> Any:
        return period_edges(table["date"], 365 / PERIODS_PER_YEAR[self.step])


@styled()
def ndvi_charts(published: Published) -> list[dict[str, Any]]:
    """The finished charts of the NDVI series and of its latest raster, where there are any."""
    charts = []
    if len(series := published.rows("ndvi")) and series["ndvi"].notna().any():
        chart = Chart("NDVI of the region of interest", [2.8], "Gaps had no clear pixel.")
        chart.line(chart.panels[0], series["date"], series["ndvi"], "NDVI", GREEN, marker=".")
        chart.panels[0].set_ylabel("NDVI (no unit)")
        charts.append(chart.finish())
    if raster := published.get("ndvi_map"):
        chart = Chart(f"The region of interest on the raster of {raster['date']}", [2.8])
        panel, extent = chart.panels[0], raster["extent"]
        aspect = 1 / np.cos(np.radians(extent[2]))
        values = np.array(raster["values"], float)
        image = panel.imshow(values, extent=extent, aspect=aspect, interpolation="none")
        for ring in raster["outline"]:
            for colour, width in ("white", 3.5), (INK, 1.4):
                panel.plot(*np.array(ring).T, color=colour, linewidth=width)
        chart.key("Region of interest", INK)
        chart.canvas.colorbar(image, cax=panel.inset_axes((1.04, 0, 0.05, 1)), label="NDVI")
        panel.xaxis.set_major_locator(ticker.MaxNLocator(3))
        panel.ticklabel_format(useOffset=False)
        panel.set(xlabel="Longitude (°)", ylabel="Latitude (°)", facecolor=GREY)
        panel.grid(False)
        charts.append(chart.finish(over_time=False))
    return charts
