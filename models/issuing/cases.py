"""The earlier forecasts whose outcome is known at an origin."""

from dataclasses import dataclass

import numpy as np

from slopecast.models.arrays import Flags, Floats, Integers
from slopecast.models.evaluation.scoring import observed_mm
from slopecast.models.record.history import History
from slopecast.models.record.record import Record

_REMEMBERED_ORIGINS = 120


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays are (earlier origins, stations, horizon), or broadcast to that."""

    # Where the cases stand in an array of (periods, stations, ...).
    index: tuple[slice, Integers]
    # Movement from the reading that the forecast started from. Zero where it is not known.
    moved_mm: Floats
    known: Flags
    # Periods since the outcome was read.
    age: Integers

    def recency(self, half_life_periods: float) -> Floats:
        """Each case's weight, which halves with every half-life of its age. Zero if unknown."""
        return np.asarray(self.known * 0.5 ** (self.age / half_life_periods))


class Starts:
    """The reading that each origin's forecasts started from, noted origin by origin."""

    def __init__(self, record: Record) -> None:
        self.reading_mm = np.full((len(record), len(record.stations)), np.nan)
        self._period = np.zeros(self.reading_mm.shape, dtype=np.int64)

    def note(self, history: History, columns: Integers) -> None:
        """Note the last readings of a history, whose stations stand at `columns` in the record."""
        origin = len(history) - 1
        self.reading_mm[origin, columns] = history.last_reading_mm
        self._period[origin, columns] = origin - history.periods_since_reading

    def cases(self, history: History, columns: Integers, horizon: int) -> Cases:
        """The forecasts of earlier origins, beside the outcomes that `history` knows.

        One that spans an offset, or that started from a reading since rejected, is not `known`.
        """
        origin = len(history) - 1
        earlier = slice(max(origin - _REMEMBERED_ORIGINS - horizon, 0), origin)
        stations = np.arange(len(columns))[:, None]
        targets = np.arange(earlier.start, origin)[:, None, None] + np.arange(1, horizon + 1)
        start = self._period[earlier, columns, None], stations
        start_mm = self.reading_mm[earlier, columns, None]
        moved = observed_mm(history, history.reading_day[start], targets, stations) - start_mm
        known = np.isfinite(moved) & (history.displacement_mm[start] == start_mm)
        age = origin - np.minimum(targets, origin)
        return Cases((earlier, columns), np.where(known, moved, 0), known, age)
