"""The site's level, in each period and by the wall clock. It imports nothing heavy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

import pandas as pd

from slopecast.models.findings import some_of
from slopecast.models.record.screening import ACCEPTED

from .decisions import STOOD_DOWN_TO, Acknowledgement, decisions_in_force, stand_down_reason
from .levels import LEVELS, RAISED, WARNING
from .reasons import NO_READING, STANDS, TOO_FEW_READINGS, without_news

_RETIRED_AFTER = timedelta(days=365)
_SHARE_MISSABLE = 0.05


@dataclass(frozen=True)
class StationStatus:
    station: str
    level: str
    reason: str
    # The latest level that was not `unknown`, if there was one.
    last_level: str
    reading_time: datetime
    # Over the window that decided its level, or 0 if that is not known.
    speed_mm_per_day: float = 0.0
    # The decision that applies to its raised level, or that stood it down.
    acknowledgement: Acknowledgement | None = None
    # Its next reading is overdue by the wall clock.
    overdue: bool = False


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


def current_status(
    alerts: pd.DataFrame, now: datetime, acknowledgements: pd.DataFrame | None = None
) -> SiteStatus:
    """What `alerts` says at `now`. An old reading leaves `warning` and `alarm` standing."""
    now = now.replace(tzinfo=None)
    recorded = recorded_statuses(alerts, acknowledgements)
    stale = (newest_rows(alerts)["stale_from"] <= now).tolist()
    stations = [
        _overdue(station) if is_stale else station
        for station, is_stale in zip(recorded, stale, strict=True)
    ]
    newest = max(each.reading_time for each in stations)
    last_level, last_reason = _site_level(recorded)
    level, reason = _site_level(stations)
    if all(stale):
        if last_level == "unknown":
            last_level = max((each.last_level for each in stations), key=LEVELS.index)
        days = (now.date() - newest.date()).days
        age = f"The newest reading is of {newest:%Y-%m-%d}, {days:,} days ago."
        reason = f"{age} {reason if level in RAISED else f'The last level was {last_level}.'}"
    return SiteStatus(level, reason, last_level, last_reason, all(stale), newest, stations)


def recorded_statuses(
    alerts: pd.DataFrame, acknowledgements: pd.DataFrame | None
) -> list[StationStatus]:
    """Each station's status by the record's own clock, after people's decisions."""
    decisions = decisions_in_force(alerts, acknowledgements)
    return [
        _decided(status, decisions.get(status.station)) for status in _statuses(newest_rows(alerts))
    ]


def newest_rows(alerts: pd.DataFrame) -> pd.DataFrame:
    """Each station's row for the last period."""
    return alerts[alerts["date"] == alerts["date"].max()]


def site_levels(alerts: pd.DataFrame) -> pd.DataFrame:
    """One row for each period: date, level and reason."""
    ordered = alerts.sort_values("date", kind="stable")
    dated = zip(ordered["date"].to_numpy(), _statuses(ordered), strict=True)
    rows = [
        (date, *_site_level([status for _, status in group]))
        for date, group in groupby(dated, key=lambda pair: pair[0])
    ]
    return pd.DataFrame(rows, columns=["date", "level", "reason"])


def passed_between(
    before: pd.DataFrame, alerts: pd.DataFrame, readings: Callable[[], pd.DataFrame]
) -> pd.DataFrame:
    """For each station, the row of a `warning` or `alarm` that came and went since `before`.

    Both are `alerts` tables. A level whose reading has since been overturned is left out, and
    `readings` is called only to tell that.
    """
    seen = before.groupby("station")["reading_time"].max()
    is_new = alerts["level_time"] > alerts["station"].map(seen).fillna(seen.max())
    rank = alerts["level"].map(LEVELS.index)
    is_past = rank > rank.groupby(alerts["station"]).transform("last")
    passed = alerts.assign(rank=rank)[is_new & is_past & (rank >= WARNING)]
    if len(passed):
        accepted = readings().rename(columns={"date": "level_time"})
        accepted = accepted[accepted["status"] == ACCEPTED]
        passed = passed.merge(accepted[["station", "level_time"]].astype({"station": "str"}))
    highest = passed.sort_values("rank", ascending=False, kind="stable").drop_duplicates("station")
    return highest.drop(columns="rank")


def _statuses(rows: pd.DataFrame) -> list[StationStatus]:
    columns = [rows[name].tolist() for name in ("station", "level", "reason", "last_level")]
    times = rows["reading_time"].to_numpy(dtype="datetime64[us]").tolist()
    speeds = rows["velocity_mm_per_day"].abs().fillna(0).tolist()
    return [StationStatus(*values) for values in zip(*columns, times, speeds, strict=True)]


def _decided(station: StationStatus, decision: Acknowledgement | None) -> StationStatus:
    if decision and decision.stand_down:
        reason = stand_down_reason(decision)
        station = replace(station, level=STOOD_DOWN_TO, last_level=STOOD_DOWN_TO, reason=reason)
    return replace(station, acknowledgement=decision)


def _overdue(station: StationStatus) -> StationStatus:
    station = replace(station, overdue=True)
    silence = f"{NO_READING} {station.reading_time:%Y-%m-%d}."
    if station.acknowledgement and station.acknowledgement.stand_down:
        return replace(station, level="unknown", reason=f"{silence} {station.reason}")
    if (rank := LEVELS.index(station.level)) < WARNING:
        reason = f"{silence} Its last level was {station.last_level}."
        return replace(station, level="unknown", reason=reason, acknowledgement=None)
    if STANDS in station.reason:
        return station
    return replace(station, reason=without_news(silence, rank, station.reason))


def _site_level(stations: Sequence[StationStatus]) -> tuple[str, str]:
    """The highest level, but `normal` only while the stations in service can all be judged.

    A large site may miss one in twenty, if those were last seen at `normal`.
    """
    level = max((station.level for station in stations), key=LEVELS.index)
    at_level = [station for station in stations if station.level == level]
    unknown = [station for station in stations if station.level == "unknown"]
    newest = max(station.reading_time for station in stations)
    missed = [station for station in unknown if is_in_service(station, newest)]
    if level == "unknown":
        first = (missed or unknown)[0]
        return level, f"No station has a level. {first.station}: {first.reason}"
    notes = [f"Unknown: {_names(unknown)}."] if unknown else []
    if level in RAISED:
        first, *others = sorted(at_level, key=lambda station: -station.speed_mm_per_day)
        also = [f"Also at {level}: {_names(others)}."] if others else []
        return level, " ".join([f"{first.station}: {first.reason}", *also, *notes])
    count = f"{len(at_level)} of {len(stations)} stations" if unknown else "every station"
    was_raised = [station for station in missed if station.last_level in RAISED]
    if was_raised or len(missed) > _SHARE_MISSABLE * len(stations):
        first = (was_raised or missed)[0]
        return (
            "unknown",
            f"{first.station}: {first.reason} Movement is normal at {count}. {notes[0]}",
        )
    return level, " ".join([f"Movement is normal at {count}.", *notes])


def is_in_service(station: StationStatus, now: datetime) -> bool:
    """It is neither new, nor has it sent nothing at all for a year."""
    is_retired = (
        station.reason.startswith(NO_READING) and now - station.reading_time >= _RETIRED_AFTER
    )
    return not is_retired and station.reason != TOO_FEW_READINGS


def _names(stations: Sequence[StationStatus]) -> str:
    return some_of([station.station for station in stations])
