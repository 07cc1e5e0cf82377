"""The site's level, in each period and by the wall clock. It imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

import pandas as pd

from slopecast.models.findings import some_of

from .levels import LEVELS, RAISED, WARNING

# A station that has been silent for this long no longer keeps the site from being normal.
_RETIRED_AFTER = timedelta(days=365)


@dataclass(frozen=True)
class StationStatus:
    station: str
    level: str
    reason: str
    # The latest level that was not `unknown`, if there was one.
    last_level: str
    reading_time: datetime


@dataclass(frozen=True)
class SiteStatus:
    level: str
    reason: str
    # The level by the record's own clock, and why.
    last_level: str
    last_reason: str
    # Every station is overdue by the wall clock.
    stale: bool
    reading_time: datetime
    stations: list[StationStatus]


def current_status(alerts: pd.DataFrame, now: datetime) -> SiteStatus:
    """What the `alerts` table says at `now`: `unknown` wherever the readings are too old."""
    now = now.replace(tzinfo=None)
    rows = alerts[alerts["date"] == alerts["date"].max()]
    recorded, stale = _statuses(rows), (rows["stale_from"] <= now).tolist()
    stations = [
        replace(
            each,
            level="unknown",
            reason=f"No reading since {each.reading_time:%Y-%m-%d}. "
            f"Its last level was {each.last_level}.",
        )
        if is_stale
        else each
        for each, is_stale in zip(recorded, stale, strict=True)
    ]
    newest = max(each.reading_time for each in stations)
    last_level, last_reason = _site_level(recorded)
    level, reason = _site_level(stations)
    if all(stale):
        if last_level == "unknown":
            last_level = max((each.last_level for each in stations), key=LEVELS.index)
        reason = (
            f"The newest reading is of {newest:%Y-%m-%d}, {(now - newest).days:,} days ago. "
            f"The last level was {last_level}."
        )
    return SiteStatus(level, reason, last_level, last_reason, all(stale), newest, stations)


def site_levels(alerts: pd.DataFrame) -> pd.DataFrame:
    """One row for each period: date, level and reason."""
    ordered = alerts.sort_values("date", kind="stable")
    dated = zip(ordered["date"].to_numpy(), _statuses(ordered), strict=True)
    rows = [
        (date, *_site_level([status for _, status in group]))
        for date, group in groupby(dated, key=lambda pair: pair[0])
    ]
    return pd.DataFrame(rows, columns=["date", "level", "reason"])


def _statuses(rows: pd.DataFrame) -> list[StationStatus]:
    columns = [rows[name].tolist() for name in ("station", "level", "reason", "last_level")]
    times = rows["reading_time"].to_numpy(dtype="datetime64[us]").tolist()
    return [StationStatus(*values) for values in zip(*columns, times, strict=True)]


def _site_level(stations: Sequence[StationStatus]) -> tuple[str, str]:
    """The highest level, but never `normal` on the word of a few, or once a warning is silent."""
    level = max((each.level for each in stations), key=LEVELS.index)
    agreeing = [each for each in stations if each.level == level]
    newest = max(each.reading_time for each in stations)
    unknown = [each for each in stations if each.level == "unknown"]
    missed = [each for each in unknown if newest - each.reading_time < _RETIRED_AFTER]
    lost = [each for each in missed if LEVELS.index(each.last_level) >= WARNING]

    if level == "unknown":
        first = (lost or missed)[0]
        return level, f"No station has a level. {first.station}: {first.reason}"
    notes = [f"{each.station} was at {each.last_level} and is now unknown." for each in lost]
    if quiet := [each for each in unknown if each not in lost]:
        notes.append(f"Unknown: {_names(quiet)}.")
    if level in RAISED:
        first, *others = agreeing
        also = [f"Also at {level}: {_names(others)}."] if others else []
        return level, " ".join([f"{first.station}: {first.reason}", *also, *notes])
    count = f"{len(agreeing)} of {len(stations)} stations" if unknown else "every station"
    level = "unknown" if lost or len(missed) > len(agreeing) else level
    return level, " ".join([f"Movement is normal at {count}.", *notes])


def _names(stations: Sequence[StationStatus]) -> str:
    return some_of([each.station for each in stations])
