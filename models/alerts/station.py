"""One instrument's levels, through its offsets and through a sensor that has stuck."""

from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers

from .assessment import Assessment
from .failure import FAILURE_COLUMNS
from .levels import UNKNOWN, WARNING, Limits, Rule, level_names, rule_names
from .noise import noise_sigmas, repeats
from .reasons import LOOKS_STUCK, SHIFTED, explain, without_news

_SECONDS_PER_DAY = 86_400


def replay(times: Any, displacement_mm: Any, limits: Limits | None = None) -> pd.DataFrame:
    """The level at each reading of one instrument, from that reading and those before it.

    `times` are datetimes, or seconds from any start; failure times come back in the same form.
    Blank readings are dropped, and the others are taken as they are, unscreened.
    """
    table = pd.DataFrame(
        {"time": pd.Series(times).array, "displacement_mm": np.asarray(displacement_mm, float)}
    )
    table = table.dropna().sort_values("time", kind="stable", ignore_index=True)
    if table.empty:
        raise ValueError("There is no reading with both a time and a displacement.")
    time = table["time"]
    day = _SECONDS_PER_DAY if pd.api.types.is_numeric_dtype(time) else pd.Timedelta(days=1)
    levels = StationLevels(
        np.asarray((time - time[0]) / day, float),
        table[["displacement_mm"]].to_numpy(),
        np.zeros(len(table), dtype=bool),
        limits or Limits(),
        noise_sigmas(np.ones(len(table), dtype=np.int64)),
    )
    readings = np.arange(len(table))
    found = levels.describe(readings, about_days=0)
    table["level"], table["rule"] = level_names(found["level"]), rule_names(found["rule"])
    for column, days in zip(FAILURE_COLUMNS, levels.failure_days(readings).T, strict=True):
        table[column] = time + pd.Series(days) * day
    return table.assign(reason=found["reason"])


class StationLevels:
    """The level at each reading. The arguments are those of `Assessment`, and `after_offset`.

    A reading that follows an offset, or repeats a stuck sensor's value, is no news of the slope.
    It leaves `warning` and `alarm` standing, and makes a lower level unknown.
    """

    def __init__(
        self, days: Floats, position_mm: Floats, after_offset: Flags, limits: Limits, sigmas: Floats
    ) -> None:
        self._limits, self._after_offset = limits, after_offset
        is_repeat, self._is_stuck = repeats(days, position_mm)
        self._is_news = ~(is_repeat | after_offset)
        self._is_news[0] = True
        if after_offset[1:].any():
            # Neither the movement across an offset nor the time that it took is counted.
            days = days - np.cumsum(np.diff(days, prepend=days[0]) * after_offset)
            steps_mm = np.diff(position_mm, axis=0, prepend=position_mm[:1])
            position_mm = position_mm - np.cumsum(steps_mm * after_offset[:, None], axis=0)
        news = slice(None) if self._is_news.all() else self._is_news
        self._assessment = Assessment(days[news], position_mm[news], limits, sigmas[news])
        self._last_news = np.cumsum(self._is_news) - 1
        self.level = self._assessment.level[self._last_news]
        self.level[(after_offset | self._is_stuck) & (self.level < WARNING)] = UNKNOWN
        is_standing = np.isin(self._assessment.rule, [Rule.NOT_SLOWED, Rule.HALTED])
        # The reading itself gave its level, which did not merely stand.
        self.is_fresh = self._is_news & ~is_standing[self._last_news]

    def describe(self, readings: Integers, about_days: float) -> pd.DataFrame:
        """`Assessment.describe`, with a reason in words."""
        level = self.level[readings]
        table = self._assessment.describe(self._last_news[readings], about_days)
        given = self._limits.thresholds_mm_per_day is not None
        reasons = [explain(row, given) for row in table.itertuples()]
        table["level"] = level
        table.loc[level == UNKNOWN, "rule"] = np.int8(Rule.NONE)
        # A repeat is worth a remark, before it is certain, where it keeps a level standing.
        is_doubtful = self._is_stuck[readings] | self._after_offset[readings] | (level >= WARNING)
        for row in np.flatnonzero(~self._is_news[readings] & is_doubtful):
            cause = SHIFTED if self._after_offset[readings[row]] else LOOKS_STUCK
            reasons[row] = without_news(cause, level[row], reasons[row])
        workings = ["record_mm_per_day", "rises", "rose_from"]
        return table.drop(columns=workings).assign(reason=pd.array(reasons, dtype="str"))

    def failure_days(self, readings: Integers) -> Floats:
        """`Assessment.failure_days`, at the readings that are news."""
        failure = self._assessment.failure_days(self._last_news[readings])
        return np.where(self._is_news[readings, None], failure, np.nan)
