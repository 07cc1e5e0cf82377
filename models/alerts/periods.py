"""One station's level in each period, as it would have been given at that period's end."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers
from slopecast.models.record.periods import (
    PERIODS_PER_YEAR,
    STOPPED_AFTER_INTERVALS,
    Step,
    day_number,
    period_end,
    period_number,
)
from slopecast.models.record.screening import positions_mm

from .failure import FAILURE_COLUMNS
from .levels import LEVELS, NORMAL, UNKNOWN, WARNING, WATCH, Limits, Rule
from .reasons import NO_READING, without_news
from .station import StationLevels

# Surveys do not keep to the day, so the next is due from this share of the usual interval.
_DUE_AFTER_INTERVALS = 0.9
# A logger's readings often arrive once a day.
_LEAST_STALE_DAYS = 2
_DAY = pd.Timedelta(days=1)
_TIME = "datetime64[us]"
_NEVER = np.iinfo(np.int64).max


class StationPeriods:
    """`readings` are one station's screened rows, and `sigmas` has `noise_sigmas` for each."""

    def __init__(
        self,
        readings: pd.DataFrame,
        step: Step,
        clock: pd.Timestamp,
        limits: Limits,
        sigmas: Floats,
    ) -> None:
        self._readings, self._step, self._clock = readings, step, clock
        self._limits, self._sigmas = limits, sigmas
        self._times = readings["date"].to_numpy(dtype=_TIME)
        self._last_period = int(period_number(clock, step))
        # A row that lies beyond the clock was not accepted, and casts doubt on the last period.
        self._period = period_number(self._times, step).clip(max=self._last_period)
        self._counts_from = self._period_of("accepted_from")
        self._counts_until = self._period_of("accepted_until")

    def rows(self) -> pd.DataFrame:
        """A row for each period from the station's first, with the highest level that it reached.

        Levels use no later reading, so periods that saw the same verdicts are assessed together.
        """
        accepted = self._period[self._counts_from != _NEVER]
        pending = np.arange(
            accepted[0] if len(accepted) else self._last_period, self._last_period + 1
        )
        changing = np.flatnonzero(
            (self._counts_from > self._period) & (self._counts_from != _NEVER)
            | (self._counts_until != _NEVER)
        )
        parts = []
        while len(pending):
            counted = self._counted(pending[-1], slice(None))
            then = self._counted(pending[:, None], changing)
            differs = (then != counted[changing]) & (self._period[changing] <= pending[:, None])
            disputed = differs.any(axis=1)
            parts.append(self._rows(counted, pending[~disputed]))
            pending = pending[disputed]
        return pd.concat(parts).sort_values("date")

    def _period_of(self, column: str) -> Integers:
        times = self._readings[column].to_numpy(dtype=_TIME)
        periods = np.where(np.isnat(times), _NEVER, self._period)
        later = times > self._times
        periods[later] = period_number(times[later], self._step)
        return periods

    def _counted(self, period: Integers, rows: Integers | slice) -> Flags:
        return (self._counts_from[rows] <= period) & (period < self._counts_until[rows])

    def _rows(self, counted: Flags, periods: Integers) -> pd.DataFrame:
        """The rows of these periods, from the readings that counted in them."""
        readings = self._readings if counted.all() else self._readings[counted]
        if readings.empty:  # A blank stands in, so that the station has a row that says why.
            time = min(self._readings["date"].iloc[0], self._clock)
            readings = self._readings.head(1).assign(date=time, displacement_mm=np.nan)
        used = np.flatnonzero(counted) if counted.any() else [0]
        times, period_of_reading = readings["date"].to_numpy(dtype=_TIME), self._period[used]
        offset = np.append(False, readings["after_offset"][1:])
        levels = StationLevels(
            day_number(times), positions_mm(readings), offset, self._limits, self._sigmas[used]
        )
        # For each period: the last reading up to its end, and the one that gives it its level.
        latest = (np.searchsorted(period_of_reading, periods, side="right") - 1).clip(0)
        highest = _highest(levels, period_of_reading, periods, latest)
        is_read = period_of_reading[latest] == periods
        # A fault makes a level unknown, unless the period itself reached `watch`, or one stands.
        is_kept = (is_read & (levels.level[highest] >= WATCH)) | (levels.level[latest] >= WARNING)
        deciding = np.where(is_kept | (levels.level[latest] > UNKNOWN), highest, latest)

        described = levels.describe(deciding, 365 / PERIODS_PER_YEAR[self._step])
        table = described.assign(
            date=period_end(periods, self._step).astype(_TIME),
            station=str(readings["station"].iloc[0]),
            level_time=times[deciding],
            reading_time=times[latest],
            displacement_mm=readings["displacement_mm"].to_numpy()[latest],
            after_offset=np.isin(periods, self._counts_from[used][offset]),
        )
        for column, days in zip(FAILURE_COLUMNS, levels.failure_days(latest).T, strict=True):
            time = table["reading_time"] + pd.to_timedelta(days, unit="D").round("s")
            table[column] = time.where(is_read).astype(_TIME)

        usual_days = readings["usual_interval_days"].to_numpy(dtype=float)[latest]
        table["stale_from"], silence = self._silence(table, is_read, usual_days)
        doubt = self._doubt(counted, periods, times[latest])
        fault = np.where(doubt != "", doubt, silence)
        table["reason"] = _reasons(table, levels.level[latest], fault, is_kept)
        table.loc[(fault != "") & ~is_kept, ["level", "rule"]] = (
            np.int8(UNKNOWN),
            np.int8(Rule.NONE),
        )
        figures = described.columns.drop(["level", "rule", "reason"])
        table[figures] = table[figures].where(table["level"] > UNKNOWN)
        return table

    def _silence(
        self, table: pd.DataFrame, is_read: Flags, usual_days: Floats
    ) -> tuple[pd.Series, np.ndarray]:
        """When each row's reading goes stale, and the words for it where the next is overdue.

        Lags are in whole calendar days.
        """
        usual_days = np.nan_to_num(usual_days, nan=365 / PERIODS_PER_YEAR[self._step])
        stale_days = self._limits.stale_after_days or np.maximum(
            STOPPED_AFTER_INTERVALS * usual_days, _LEAST_STALE_DAYS
        )
        read_on = table["reading_time"].dt.normalize()
        stale_from = read_on + np.ceil(stale_days).astype("timedelta64[D]")
        today = table["date"].clip(upper=self._clock.normalize())
        is_due = (today - read_on) / _DAY >= _DUE_AFTER_INTERVALS * usual_days
        is_silent = (today >= stale_from) | (is_due & ~is_read)
        words = np.full(len(table), "", dtype=object)
        words[is_silent] = read_on[is_silent].dt.strftime(f"{NO_READING} %Y-%m-%d.")
        return stale_from, words

    def _doubt(self, counted: Flags, periods: Integers, accepted_at: np.ndarray) -> np.ndarray:
        """The words for each period whose newest row is one that does not count."""
        words = np.full(len(periods), "", dtype=object)
        doubted = np.flatnonzero(~counted)
        if not len(doubted):
            return words
        place = np.searchsorted(self._period[doubted], periods, side="right") - 1
        newest = doubted[place]
        for row in np.flatnonzero((place >= 0) & (self._times[newest] >= accepted_at)):
            status = self._readings["status"].iloc[newest[row]]
            # Whether a held reading is later accepted or overturned is not known yet.
            verdict = status if status.startswith("set aside") else "held back as suspect"
            last = f"{pd.Timestamp(accepted_at[row]):%Y-%m-%d}"
            words[row] = f"Its newest reading is {verdict}."
            words[row] += f" The last accepted one is of {last}." * bool(counted.any())
        return words


def _reasons(
    table: pd.DataFrame, latest_level: Integers, fault: np.ndarray, is_kept: Flags
) -> pd.Series:
    """Each row's reason, with what followed the reading behind it: a lower level, or a fault."""
    reasons = table["reason"].to_numpy(dtype=object, copy=True)
    for row in np.flatnonzero(is_kept & (latest_level < table["level"])):
        reasons[row] += (
            f" That was on {table['level_time'][row]:%Y-%m-%d}; "
            f"its latest reading alone gives {LEVELS[latest_level[row]]}."
        )
    for row in np.flatnonzero(fault != ""):
        if is_kept[row] and latest_level[row] < WARNING:
            reasons[row] += f" {fault[row]}"
        else:
            reasons[row] = without_news(fault[row], latest_level[row], reasons[row])
    return pd.Series(reasons, dtype="str")


def _highest(
    levels: StationLevels, period: Integers, periods: Integers, latest: Integers
) -> Integers:
    """For each period, the reading behind its highest level. `period` is that of each reading.

    It is the latest where that has the level, or else the last that gave it afresh, if any did.
    """
    ranks = 2 * levels.level + levels.is_fresh
    highest = latest
    for rank in range(2 * NORMAL, 2 * len(LEVELS)):
        if len(at_rank := np.flatnonzero(ranks == rank)):
            last = at_rank[(np.searchsorted(at_rank, latest, side="right") - 1).clip(0)]
            highest = np.where((last <= latest) & (period[last] == periods), last, highest)
    return np.where(levels.level[highest] == levels.level[latest], latest, highest)
