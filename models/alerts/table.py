"""The `alerts` table: a level for each station and period, and what stations add to each other."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from slopecast.models.findings import some_of
from slopecast.models.record.periods import Step
from slopecast.models.record.screening import ACCEPTED, EXCLUDED

from .failure import FAILURE_COLUMNS
from .levels import LEVELS, THRESHOLD_COLUMNS, Limits, level_names, rule_names, velocity_class
from .noise import noise_sigmas
from .periods import StationPeriods

_COLUMNS = [
    *("date", "station", "level", "reason", "rule", "level_time", "reading_time"),
    *("displacement_mm", "after_offset", "velocity_mm_per_day", "window_days", "velocity_class"),
    *("tangential_angle_deg", "direction_deg", "plunge_deg", "turned_deg", "noise_mm"),
    *THRESHOLD_COLUMNS,
    *FAILURE_COLUMNS,
    "stale_from",
]
_DAY = pd.Timedelta(days=1)
# Among hundreds of stations, two can do anything by chance.
_LEAST_SHARE_AGREEING = 0.05


def alerts_table(
    readings: pd.DataFrame,
    step: Step,
    clock: pd.Timestamp,
    limits_of: Callable[[str], Limits] = lambda _: Limits(),
) -> pd.DataFrame:
    """Rows from each station's first period to that of `clock`, from `screening.screen`'s table.

    A period has the highest level that any of its readings reached.
    """
    is_later = (readings["status"] == ACCEPTED) & (readings["date"] >= clock.normalize() + _DAY)
    used = (readings["status"] != EXCLUDED) & (readings["station"] != "") & ~is_later
    stations = (readings if used.all() else readings[used]).groupby("station", observed=True)
    first_read = np.sort(stations["accepted_from"].min().dropna().to_numpy())
    sigmas = noise_sigmas(np.arange(len(first_read) + 1))
    parts = []
    for name, rows in stations:
        begun = np.searchsorted(first_read, rows["date"].to_numpy(), side="right")
        parts.append(StationPeriods(rows, step, clock, limits_of(str(name)), sigmas[begun]).rows())
    table = pd.concat(parts, ignore_index=True)
    table = table.assign(
        level=level_names(table["level"]),
        rule=rule_names(table["rule"]),
        velocity_class=pd.array(velocity_class(table["velocity_mm_per_day"]), dtype="str"),
    )[_COLUMNS]
    _confirm_jumps(table)
    table = with_standing_levels(table)
    lost = (table["level"] == "unknown") & (table["last_level"] != "unknown")
    table.loc[lost, "reason"] += " Its last level was " + table.loc[lost, "last_level"] + "."
    return table


def with_standing_levels(alerts: pd.DataFrame) -> pd.DataFrame:
    """Carry a `warning` or `alarm` into the later periods that rest on the same reading.

    Levels that other stations or the forecast gave stand this way. It also sets `last_level`.
    """
    rank = alerts["level"].map(LEVELS.index)
    same_reading = [alerts["station"], alerts["level_time"]]
    standing = rank.groupby(same_reading).cummax()
    carried = (standing > rank) & (standing >= LEVELS.index("warning"))
    table = alerts.copy()
    table.loc[carried, "level"] = level_names(standing[carried])
    table.loc[carried, "rule"] = "not_slowed"
    table.loc[carried, "reason"] += " It was raised to " + table.loc[carried, "level"] + " then."
    known = table["level"].where(table["level"] != "unknown")
    return table.assign(last_level=known.groupby(table["station"]).ffill().fillna("unknown"))


def least_agreeing(alerts: pd.DataFrame) -> pd.Series:
    """For each row, how many stations make an agreement: two, and a twentieth of the site."""
    stations = alerts.groupby("date")["station"].transform("size")
    return (stations * _LEAST_SHARE_AGREEING).clip(lower=2)


def failure_windows(alerts: pd.DataFrame) -> pd.DataFrame:
    """The periods whose last reading supported an inverse-velocity fit."""
    columns = ["date", "station", "level", "reading_time", *FAILURE_COLUMNS]
    return alerts.loc[alerts["failure_likeliest"].notna(), columns].reset_index(drop=True)


def _confirm_jumps(table: pd.DataFrame) -> None:
    """A jump past the alarm threshold is confirmed by warnings at other stations that day."""
    high = table[table["level"].isin(["warning", "alarm"])]
    high = high[["date", "station", "level", "rule", "level_time", "displacement_mm"]]
    jumps = high[(high["rule"] == "jump") & (high["level"] == "warning")]
    pairs = jumps.reset_index().merge(high, on="date", suffixes=("", "_other"))
    # Channels that show the very same value share a logger's fault. So does a station with itself.
    agree = pairs["displacement_mm"] != pairs["displacement_mm_other"]
    agree &= (pairs["level_time"] - pairs["level_time_other"]).abs() <= _DAY
    least = least_agreeing(table)
    for row, others in pairs[agree].groupby("index")["station_other"]:
        if len(others) + 1 >= least[row]:
            table.loc[row, ["level", "rule"]] = "alarm", "agreement"
            table.loc[row, "reason"] += f" Confirmed by {some_of(list(others))}."
