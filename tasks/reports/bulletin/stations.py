"""Each station's present figures, as text. The overview, its section and summaries share them."""

from itertools import groupby
from typing import Any

import pandas as pd

from slopecast.models.alerts.levels import LEVELS, RAISED, THRESHOLD_COLUMNS, WARNING
from slopecast.models.alerts.reasons import duration
from slopecast.models.alerts.status import StationStatus, newest_rows
from slopecast.tasks.reports.situation import Situation
from slopecast.tasks.reports.wording import (
    BLANK,
    Table,
    chance,
    day,
    millimetres,
    moment,
    number,
    table,
)

# Where a rule other than velocity gave the level, so that the thresholds alone do not explain it.
_RULES = {
    "jump": "rests on one reading",
    "acceleration": "raised by acceleration",
    "not_slowed": "has not slowed",
    "gap": "moved while it was not read",
    "agreement": "confirmed by other stations",
    "forecast": "beyond its forecast",
}


def station_facts(site: Situation) -> list[dict[str, Any]]:
    """For each station, the worst first: its level, velocity and what stands of its forecast."""
    if not site.stations:
        return []
    alerts, (forecast, withheld) = site.published.rows("alerts"), site.forecast
    latest = {row.station: row for row in newest_rows(alerts).itertuples()}
    paths: dict[str, list[Any]] = {}
    for row in forecast.itertuples():
        paths.setdefault(row.station, []).append(row)
    chances = _chances(site) if paths else {}
    counts = alerts.groupby(["station", "level"]).size().to_dict()
    facts = []
    for status in site.stations:
        name, row, path = status.station, latest[status.station], paths.get(status.station, [])
        facts.append(
            {
                "name": name,
                "status": status,
                "row": row,
                "basis": _basis(row, status),
                "velocity": _velocity(row),
                "thresholds": _thresholds(row),
                "angle": ""
                if pd.isna(row.tangential_angle_deg)
                else number(row.tangential_angle_deg),
                "displacement": f"{row.displacement_mm:,.1f}".replace("nan", BLANK),
                "failure": _failure(row, site) if LEVELS.index(status.level) >= WARNING else "",
                "counts": [counts.get((name, level), 0) for level in LEVELS],
                "withheld": withheld.get(name, ""),
                "outlook": [_movement(end) for end in path[:1] + path[1:][-1:]],
                "chances": _beside_level(chances.get(name), status.level),
                "forecast": _forecast(path),
            }
        )
    return facts


def forecast_in_words(station: dict[str, Any]) -> str:
    """The farthest forecast of one of `station_facts`, for a summary."""
    if station["withheld"]:
        return f"withheld. {station['withheld']}"
    if not station["outlook"]:
        return "not made"
    end = station["outlook"][-1]
    return f"{end['movement']} mm by {end['date']} (80%: {end['range']})"


def _basis(row: Any, status: StationStatus) -> str:
    """What a reader needs, beside the velocity and the thresholds, to make sense of the level."""
    if status.acknowledgement and status.acknowledgement.stand_down:
        return f"stood down from {status.acknowledgement.level}"
    if status.level == "unknown":
        return f"was {status.last_level}" if status.last_level in RAISED else ""
    passed = [getattr(row, name) <= abs(row.velocity_mm_per_day) for name in THRESHOLD_COLUMNS]
    if row.rule != "jump" and any(passed[LEVELS.index(status.level) - 1 :]):
        is_noise = abs(row.velocity_mm_per_day) * row.window_days <= row.noise_mm
        return "within the noise" if is_noise else "speed not sustained"
    return _RULES.get(row.rule, "")


def _velocity(row: Any) -> dict[str, str] | None:
    if pd.isna(row.velocity_mm_per_day):
        return None
    window = f"over {duration(row.window_days)}"
    if row.level_time < row.reading_time and row.level in RAISED:
        window += f" to {moment(row.level_time)}"
    speed = number(abs(row.velocity_mm_per_day))
    return {"speed": f"{speed} mm/day", "window": window, "class": row.velocity_class}


def _thresholds(row: Any) -> str:
    """Of levels that begin at one speed, only the highest is ever given, so only it is shown."""
    speeds = [number(getattr(row, name)) for name in THRESHOLD_COLUMNS]
    shared = groupby(zip(speeds, RAISED, strict=True), key=lambda pair: pair[0])
    return ", ".join(f"{list(pairs)[-1][1]} {speed}" for speed, pairs in shared if speed != BLANK)


def _failure(row: Any, site: Situation) -> str:
    if pd.isna(row.failure_likeliest):
        return ""
    earliest = moment(row.failure_earliest.floor("min"))
    if pd.isna(row.failure_latest):
        return f"at any time from {earliest}"
    # Readings are on the site's clock, which may lie most of a day from UTC.
    has_passed = row.failure_latest + pd.Timedelta(days=1) < site.clock.replace(tzinfo=None)
    window = f"between {earliest} and {moment(row.failure_latest.ceil('min'))}"
    return f"{window} (that time has passed, with no newer reading)" if has_passed else window


def _movement(end: Any) -> dict[str, str]:
    bounds = end.lower_80_mm, end.upper_80_mm
    return {
        "date": day(end.date),
        "movement": millimetres(end.displacement_mm - end.start_mm),
        "range": " to ".join(millimetres(bound - end.start_mm) for bound in bounds),
    }


def _chances(site: Situation) -> dict[str, list[float]]:
    """The forecast adds them to the row of its origin. Levels published ahead of it have none."""
    alerts = (site.last_refresh if site.is_ahead else site.published).rows("alerts")
    columns = [f"{level}_probability" for level in RAISED]
    if columns[0] not in alerts:
        return {}
    rows = alerts[alerts["date"] == site.forecast.rows["origin"].iloc[0]]
    return dict(zip(rows["station"], rows[columns].to_numpy().tolist(), strict=True))


def _beside_level(chances: list[float] | None, level: str) -> list[str]:
    """A level that was reached is no matter of chance, and an unknown one allows no comfort."""
    if level == "unknown":
        return []
    return [
        "reached" if LEVELS.index(level) >= LEVELS.index(name) else chance(probability)
        for name, probability in zip(RAISED, chances or (), strict=False)
    ]


def _forecast(path: list[Any]) -> Table:
    rows = [
        (
            day(row.date),
            f"{row.displacement_mm:,.1f}",
            f"{row.lower_80_mm:,.1f} to {row.upper_80_mm:,.1f}",
            f"{row.lower_95_mm:,.1f} to {row.upper_95_mm:,.1f}",
        )
        for row in path
    ]
    return table(["Date", "Forecast (mm)", "80% range", "95% range"], rows)
