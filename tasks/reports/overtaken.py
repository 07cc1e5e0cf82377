"""Whether a forecast still stands. Every page, plot and summary asks here before it shows one."""

from typing import Any, NamedTuple

import pandas as pd

from slopecast.models.alerts.levels import LEVELS, WARNING
from slopecast.models.forecasters.registry import ISSUED

from .wording import millimetres, moment

_REVISED = "The reading that it started from has been replaced."


class CurrentForecast(NamedTuple):
    # The rows of `issued` that still stand and lie ahead, with the `start_mm` that they count from.
    rows: pd.DataFrame
    # By station, why its forecast is not shown.
    withheld: dict[str, str]


def current_forecast(
    forecast: pd.DataFrame, alerts: pd.DataFrame, alerts_then: pd.DataFrame | None = None
) -> CurrentForecast:
    """The `forecast` table as the readings behind `alerts` leave it.

    A forecast knows only closed periods. If it is an earlier refresh's, give that one's alerts too.
    """
    if forecast.empty or alerts.empty:
        return CurrentForecast(pd.DataFrame(columns=["station"]), {})
    issued = forecast[forecast["model"] == ISSUED].astype({"station": "str"})
    start = start_then = _readings_at(issued["origin"].max(), alerts)
    if alerts_then is not None and len(alerts_then):
        start_then = _readings_at(issued["origin"].max(), alerts_then)
    issued = issued.join(start, "station", "inner")
    revised = start.index[
        (start["start_mm"] - start_then["start_mm"].reindex(start.index)).abs() > 0
    ]
    latest = {row.station: row for row in alerts.groupby("station").tail(1).itertuples()}
    withheld = {
        str(station): reason
        for station, path in issued.groupby("station", sort=False)
        if (reason := _why_overtaken(list(path.itertuples()), latest[station]))
    }
    withheld |= {name: _REVISED for name in issued["station"].unique() if name in revised}
    read_at = issued["station"].map({name: row.reading_time for name, row in latest.items()})
    stands = ~issued["station"].isin(withheld) & (issued["date"] > pd.to_datetime(read_at))
    return CurrentForecast(issued[stands], withheld)


def _readings_at(origin: pd.Timestamp, alerts: pd.DataFrame) -> pd.DataFrame:
    rows = alerts[alerts["date"] <= origin].groupby("station").tail(1).set_index("station")
    return rows[["displacement_mm", "reading_time"]].set_axis(["start_mm", "start_time"], axis=1)


def _why_overtaken(path: list[Any], latest: Any) -> str:
    """`path` is one station's forecast, by horizon, and `latest` its last row of `alerts`."""
    first = path[0]
    if latest.reading_time > first.start_time:
        if latest.reading_time >= path[-1].date:
            return "The readings have reached its end."
        if latest.after_offset:
            return "The instrument has been reset or shifted since it was made."
        due = next(row for row in path if row.date >= latest.reading_time.normalize())
        # Part of the way through a period, a station may lie anywhere from its start to its end.
        low, high = min(first.start_mm, due.lower_95_mm), max(first.start_mm, due.upper_95_mm)
        noise_mm = 0 if pd.isna(latest.noise_mm) else latest.noise_mm
        moved = (
            f"The station has moved {millimetres(latest.displacement_mm - first.start_mm)} mm "
            f"since {moment(first.start_time)}"
        )
        if not low - noise_mm <= latest.displacement_mm <= high + noise_mm:
            return f"{moved}, which is beyond the 95% range that was forecast."
        if LEVELS.index(latest.level) >= WARNING and latest.level_time > first.start_time:
            return f"{moved}, and it was made without the readings that gave the {latest.level}."
    if pd.notna(latest.failure_likeliest):
        return "The readings point to a failure, which the forecasting models do not describe."
    days = (first.date - first.origin).days
    reach_mm = max(abs(bound - first.start_mm) for bound in (first.lower_95_mm, first.upper_95_mm))
    if latest.level == "alarm" and abs(latest.velocity_mm_per_day) * days > reach_mm:
        return "The station is moving faster than the forecast's 95% range allows."
    return ""
