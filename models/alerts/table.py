"""A level for each station and period, as it would have been given at that period's end."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Integers
from slopecast.models.record.periods import (
    PERIODS_PER_YEAR,
    STOPPED_AFTER_INTERVALS,
    Step,
    day_number,
    period_end,
    period_number,
)
from slopecast.models.record.screening import EXCLUDED

from .levels import ALARM, LEVELS, NORMAL, UNKNOWN, WARNING, WATCH, Limits, level_names
from .reasons import explain_normal
from .rules import FAILURE_COLUMNS
from .station import Assessment

# Surveys do not keep to the day, so the next is due from this share of the usual interval.
_DUE_AFTER_INTERVALS = 0.9
# A logger's readings often arrive once a day.
_LEAST_STALE_DAYS = 2
_DAY = pd.Timedelta(days=1)
_NEVER = np.iinfo(np.int64).max


def alerts_table(
    readings: pd.DataFrame,
    step: Step,
    clock: pd.Timestamp,
    limits_of: Callable[[str], Limits] = lambda _: Limits(),
) -> pd.DataFrame:
    """Rows from each station's first period to that of `clock`, from `screening.screen`'s table.

    A period has the highest level that any of its readings reached.
    """
    used = (readings["status"] != EXCLUDED) & (readings["date"] < clock.normalize() + _DAY)
    stations = (readings if used.all() else readings[used]).groupby("station", observed=True)
    table = pd.concat(
        [_Station(own, step, clock, limits_of(str(name))).rows() for name, own in stations],
        ignore_index=True,
    )
    _confirm_jumps(table)
    known = table["level"].where(table["level"] > UNKNOWN)
    table["last_level"] = known.groupby(table["station"]).ffill().fillna(UNKNOWN)
    lost = (table["level"] == UNKNOWN) & (table["last_level"] > UNKNOWN)
    table["last_level"] = level_names(table["last_level"])
    table.loc[lost, "reason"] += " Its last level was " + table.loc[lost, "last_level"] + "."
    return table.assign(level=level_names(table["level"]))


def failure_windows(alerts: pd.DataFrame) -> pd.DataFrame:
    """The periods whose last reading supported an inverse-velocity fit."""
    columns = ["date", "station", "level", "reading_time", *FAILURE_COLUMNS]
    return alerts.loc[alerts[FAILURE_COLUMNS[1]].notna(), columns].reset_index(drop=True)


def _confirm_jumps(table: pd.DataFrame) -> None:
    """A jump past the alarm threshold is confirmed by a warning at another station that day."""
    high = table.loc[table["level"] >= WARNING, ["date", "station", "rule", "level_time"]]
    jumps = high[(high["rule"] == "jump") & (table.loc[high.index, "level"] == WARNING)]
    pairs = jumps.reset_index().merge(high, on="date", suffixes=("", "_other"))
    agree = (pairs["station"] != pairs["station_other"]) & (
        (pairs["level_time"] - pairs["level_time_other"]).abs() <= _DAY
    )
    for row, others in pairs[agree].groupby("index")["station_other"]:
        table.loc[row, ["level", "rule"]] = ALARM, "agreement"
        table.loc[row, "reason"] += f" Confirmed by {', '.join(others)}."


class _Station:
    def __init__(self, own: pd.DataFrame, step: Step, clock: pd.Timestamp, limits: Limits) -> None:
        self.own, self.step, self.clock, self.limits = own, step, clock, limits
        self.times = own["date"].to_numpy(dtype="datetime64[us]")
        self.period = period_number(self.times, step)
        self.counts_from = self._period_of("accepted_from")
        self.counts_until = self._period_of("accepted_until")

    def rows(self) -> pd.DataFrame:
        last = int(period_number(self.clock, self.step))
        periods = np.arange(self.period[0], last + 1)
        finally_counted = self._counted(last)
        # Where a verdict was later overturned, the period saw another record than today's.
        disputed: set[int] = set()
        for row in np.flatnonzero((self.counts_from != self.period) | (self.counts_until <= last)):
            if finally_counted[row]:
                disputed.update(range(self.period[row], self.counts_from[row]))
            elif self.counts_from[row] <= last:
                disputed.update(range(self.counts_from[row], self.counts_until[row]))
        parts = [self._rows(finally_counted, np.setdiff1d(periods, list(disputed)))]
        parts += [self._rows(self._counted(each), np.array([each])) for each in disputed]
        return pd.concat(parts).sort_values("date")

    def _period_of(self, column: str) -> Integers:
        times = self.own[column].to_numpy(dtype="datetime64[us]")
        periods = np.where(np.isnat(times), _NEVER, self.period)
        later = times > self.times
        periods[later] = period_number(times[later], self.step)
        return periods

    def _counted(self, period: int) -> Flags:
        return (self.counts_from <= period) & (period < self.counts_until)

    def _rows(self, counted: Flags, periods: Integers) -> pd.DataFrame:
        times, period = self.times[counted], self.period[counted]
        displacement_mm = self.own["displacement_mm"].to_numpy(dtype=float)[counted]
        offset = self.own["after_offset"].to_numpy()[counted]
        offset[0] = False
        # Neither the movement across an offset nor the time that it took is counted.
        days, joined_mm = (
            (values - np.cumsum(np.diff(values, prepend=values[0]) * offset))[~offset]
            if offset.any()
            else values
            for values in (day_number(times), displacement_mm)
        )
        assessment = Assessment(days, joined_mm, self.limits)
        assessed = np.cumsum(~offset) - 1
        level = np.where(offset, UNKNOWN, assessment.level[assessed])

        latest = (np.searchsorted(period, periods, side="right") - 1).clip(0)
        highest = latest.copy()
        read = period[latest] == periods
        for rank in range(NORMAL, len(LEVELS)):
            reached = np.maximum.accumulate(np.where(level == rank, np.arange(len(level)), 0))
            at = reached[latest]
            highest = np.where(read & (level[at] == rank) & (period[at] == periods), at, highest)

        found = assessment.describe(assessed[highest])
        ahead = assessment.describe(assessed[latest])[FAILURE_COLUMNS]
        measured = assessment.measure(assessed[highest], 365 / PERIODS_PER_YEAR[self.step])
        offsets_accepted = self.counts_from[counted][offset]
        table = pd.DataFrame(
            {
                "date": period_end(periods, self.step).astype("datetime64[us]"),
                "station": str(self.own["station"].iloc[0]),
                "level": level[highest],
                "reason": found["reason"],
                "rule": found["rule"],
                "level_time": times[highest],
                "reading_time": times[latest],
                "displacement_mm": displacement_mm[latest],
                "after_offset": np.isin(periods, offsets_accepted),
                **measured,
            }
        )
        for column in FAILURE_COLUMNS:
            time = table["reading_time"] + pd.to_timedelta(ahead[column], unit="D").dt.round("s")
            table[column] = time.where(read & ~offset[latest]).astype("datetime64[us]")
        self._word(table, level[latest], offset[highest])
        usual_days = self.own["usual_interval_days"].to_numpy(dtype=float)[counted][latest]
        self._mark_missing(table, read, usual_days, periods)
        blank = [*measured.columns, *FAILURE_COLUMNS]
        table[blank] = table[blank].where(table["level"] > UNKNOWN)
        return table.astype({"reason": "str", "rule": "str"})

    def _word(self, table: pd.DataFrame, latest_level: Integers, offset: Flags) -> None:
        normal = table.loc[table["level"] == NORMAL]
        figures = normal[["velocity_mm_per_day", "window_days", "noise_mm"]].to_numpy().tolist()
        reasons = table["reason"].to_numpy(dtype=object, copy=True)
        reasons[normal.index] = [explain_normal(*row) for row in figures]
        reasons[offset] = "The instrument was reset or shifted, so its movement is unknown."
        for row in np.flatnonzero((table["level"] >= WATCH) & (latest_level < table["level"])):
            reasons[row] += (
                f" That was on {table['level_time'].iloc[row]:%Y-%m-%d}; "
                f"its latest reading alone gives {LEVELS[latest_level[row]]}."
            )
        table["reason"] = reasons

    def _mark_missing(
        self, table: pd.DataFrame, read: Flags, usual_days: np.ndarray, periods: Integers
    ) -> None:
        """A level lasts until the next reading is due. Lags are in whole calendar days."""
        usual_days = np.nan_to_num(usual_days, nan=365 / PERIODS_PER_YEAR[self.step])
        stale_days = self.limits.stale_after_days or (STOPPED_AFTER_INTERVALS * usual_days).clip(
            _LEAST_STALE_DAYS
        )
        read_on = table["reading_time"].dt.normalize()
        table["stale_from"] = read_on + np.ceil(stale_days).astype("timedelta64[D]")
        today = table["date"].clip(upper=self.clock.normalize())
        due = (today - read_on) / _DAY >= _DUE_AFTER_INTERVALS * usual_days
        stale = today >= table["stale_from"]
        missing = np.where(read, stale & (table["level"] < WATCH), stale | due)
        what = np.where(
            ~read & np.isin(periods, self.period),
            "Its reading is held back as suspect. The last accepted one is of ",
            "No reading since ",
        )
        table.loc[missing, "reason"] = what[missing] + read_on[missing].dt.strftime("%Y-%m-%d.")
        table.loc[missing, ["level", "rule"]] = UNKNOWN, "none"
