"""The drivers to come are unknown, so a forecast averages over how earlier years went."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.signal import lfilter

from slopecast.models.arrays import Floats, Integers
from slopecast.models.record.drivers import DRIVER_BY_COLUMN, GROUNDWATER, RAINFALL
from slopecast.models.record.history import History

_YEARS = 5
_HALF_LIFE_YEARS = 1.5
# Rain keeps no schedule, so each year's also counts a month early and a month late.
_RAIN_SHIFTS_MONTHS = np.array([-1, 0, 1])
_RAIN_SHIFT_WEIGHTS = np.array([1, 2, 1])
_LEAST_COVERAGE = 0.25


@dataclass(frozen=True, eq=False)
class DriverOutlook:
    """Each driver's past, (periods,), with gaps filled, and its futures, (paths, horizon)."""

    past: Mapping[str, Floats]
    futures: Mapping[str, Floats]
    # How likely each path is.
    weights: Floats
    horizon: int

    @classmethod
    def usual(cls, history: History, horizon: int) -> Self:
        """Three paths for each of up to five earlier years, the nearer years being more likely.

        A path repeats what followed this date in that year. Rain is taken a month early, on time
        and a month late. A driver that is known in under a quarter of those years is left out.
        """
        year = history.periods_per_year
        years_back = np.arange(1, np.clip((len(history) - 1) // year, 1, _YEARS) + 1)
        starts = len(history) - year * years_back.repeat(len(_RAIN_SHIFTS_MONTHS))
        shifts = np.tile(_RAIN_SHIFTS_MONTHS * round(year / 12), len(years_back))
        weights = np.outer(0.5 ** (years_back / _HALF_LIFE_YEARS), _RAIN_SHIFT_WEIGHTS).ravel()
        past = {
            name: _filled(values, year, is_level=DRIVER_BY_COLUMN[name].kind == "level")
            for name, values in history.drivers.items()
            if name in DRIVER_BY_COLUMN
            and np.isfinite(values[-_YEARS * year :]).mean() >= _LEAST_COVERAGE
        }
        futures = {
            name: _repeated(values, starts + shifts, horizon, year)
            if name == RAINFALL
            else _level_paths(values, starts, horizon, year)
            for name, values in past.items()
        }
        return cls(past, futures, weights / weights.sum(), horizon)

    def series(self, name: str) -> Floats:
        """The past followed by each future, (paths, periods + horizon)."""
        return np.hstack([np.tile(self.past[name], (len(self.weights), 1)), self.futures[name]])

    def with_plan(self, plan: Mapping[str, Floats]) -> Self:
        """The outlook with planned drivers, each (horizon,) or (paths, horizon).

        Where a plan is NaN the usual futures stand. Groundwater follows the others, unless planned.
        """
        futures = dict(self.futures)
        for name, planned in plan.items():
            changes = planned - futures[name]
            if name != RAINFALL:
                # A level goes on from where its plan ends, and does not jump back.
                known = np.isfinite(changes[0]) * np.arange(self.horizon)
                changes = changes[:, np.maximum.accumulate(known)]
            futures[name] = futures[name] + np.nan_to_num(changes)
        changed = replace(self, futures=futures)
        if GROUNDWATER in futures and GROUNDWATER not in plan:
            futures[GROUNDWATER] = futures[GROUNDWATER] + self._groundwater_change(changed)
        return changed

    def _groundwater_change(self, changed: Self) -> Floats:
        """How groundwater answers the other drivers' changed futures, (paths, horizon) in metres.

        It is regressed on its last level, and on the others now and a period before.
        """
        sources = [name for name in self.past if name != GROUNDWATER]
        level = self.past[GROUNDWATER]
        inputs = [self.past[name][span] for name in sources for span in np.s_[1:, :-1]]
        design = np.column_stack([level[:-1], *inputs])
        slopes = nnls(design - design.mean(axis=0), level[1:] - level[1:].mean())[0]
        change = np.zeros(self.futures[GROUNDWATER].shape)
        for name, response in zip(sources, slopes[1:].reshape(-1, 2), strict=True):
            difference = changed.futures[name] - self.futures[name]
            change += lfilter(response, [1, -min(slopes[0], 1)], difference)
        return change


def _filled(values: Floats, year: int, is_level: bool) -> Floats:
    """A gap takes the mean for its time of year. A level's is shifted to join its two ends."""
    known = np.isfinite(values)
    if known.all():
        return values
    periods = np.arange(len(values))
    totals = np.bincount(periods % year, np.nan_to_num(values))
    counts = np.bincount(periods % year, known)
    seen = np.flatnonzero(counts)
    usual = np.interp(periods, seen, totals[seen] / counts[seen], period=year)
    if is_level:
        usual += np.interp(periods, periods[known], (values - usual)[known])
    return np.where(known, values, usual)


def _repeated(values: Floats, starts: Integers, length: int, year: int) -> Floats:
    """The runs that begin at `starts`. Beyond the record, its nearest year repeats."""
    periods = starts[:, None] + np.arange(length)
    cycle = min(year, len(values))
    beyond = len(values) - cycle + (periods - len(values)) % cycle
    taken = np.where(periods < len(values), np.maximum(periods, periods % cycle), beyond)
    return np.asarray(values[taken])


def _level_paths(levels: Floats, starts: Integers, horizon: int, year: int) -> Floats:
    """Earlier years' levels, plus today's difference from them, which fades as it has before."""
    if len(levels) > year + 2:
        earlier = _repeated(levels, starts - 1, horizon + 1, year)
        differences = levels[year:] - levels[:-year]
    else:
        earlier = np.full((len(starts), horizon + 1), levels.mean())
        differences = levels - levels.mean()
    memory = np.clip(differences[1:] @ differences[:-1] / (differences @ differences + 1e-12), 0, 1)
    paths = earlier[:, 1:] + (levels[-1] - earlier[:, :1]) * memory ** np.arange(1, horizon + 1)
    return np.asarray(np.clip(paths, levels.min(), levels.max()))
