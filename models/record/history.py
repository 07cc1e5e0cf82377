"""What was known of a site at one origin: all that a forecaster may see."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from slopecast.models.arrays import Dates, Flags, Floats, Integers

from .periods import PERIODS_PER_YEAR, Step, day_number, period_days, shifted


@dataclass(frozen=True, eq=False)
class History:
    """Consecutive closed periods, the last of which is the origin.

    Station arrays are (periods, stations), NaN where a period has no accepted reading. Every
    station has at least one. Drivers are (periods,), NaN where unknown; each is optional.
    """

    step: Step
    dates: Dates
    stations: tuple[str, ...]
    displacement_mm: Floats
    # When each reading was really taken, as a `day_number`.
    reading_day: Floats
    # The instrument shifted since the reading before, so the movement between them is unknown.
    after_offset: Flags
    drivers: Mapping[str, Floats] = field(default_factory=dict)
    # Station arrays that a study's retrospective protocol computed beforehand.
    precomputed: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def regular(
        cls,
        step: Step,
        dates: Dates,
        displacement_mm: Mapping[str, Floats],
        drivers: Mapping[str, Floats] | None = None,
    ) -> Self:
        """A history whose readings, (periods,) by station, were taken on the periods' last days."""
        levels = np.column_stack(list(displacement_mm.values())).astype(np.float64)
        days = np.where(np.isnan(levels), np.nan, day_number(dates)[:, None])
        no_offsets = np.zeros(levels.shape, dtype=bool)
        dates = np.asarray(dates, dtype="datetime64[D]")
        return cls(step, dates, tuple(displacement_mm), levels, days, no_offsets, drivers or {})

    def __len__(self) -> int:
        return len(self.dates)

    def __getitem__(self, periods: slice) -> Self:
        """A run of periods. Unlike `Record.at`, this keeps later verdicts on their readings."""
        return replace(
            self,
            dates=self.dates[periods],
            displacement_mm=self.displacement_mm[periods],
            reading_day=self.reading_day[periods],
            after_offset=self.after_offset[periods],
            drivers={name: values[periods] for name, values in self.drivers.items()},
            precomputed={name: values[periods] for name, values in self.precomputed.items()},
        )

    @property
    def periods_per_year(self) -> int:
        """12, 52 or 365."""
        return PERIODS_PER_YEAR[self.step]

    def future_dates(self, horizon: int) -> Dates:
        """The last days of the `horizon` periods after the origin."""
        return shifted(self.dates[-1], np.arange(1, horizon + 1), self.step)

    @cached_property
    def periods_since_reading(self) -> Integers:
        """(stations,): 0 where the origin's period has an accepted reading."""
        return np.asarray(np.argmax(np.isfinite(self.displacement_mm[::-1]), axis=0))

    @cached_property
    def last_reading_mm(self) -> Floats:
        """The newest accepted reading, (stations,)."""
        return self.displacement_mm[-1 - self.periods_since_reading, range(len(self.stations))]

    @cached_property
    def increments_mm(self) -> Floats:
        """(periods, stations): a period's length times the velocity of the readings around it.

        NaN up to a station's first reading, after its last, and across an offset.
        """
        days = period_days(self.dates, self.step)
        increments = np.full(self.displacement_mm.shape, np.nan)
        for station, levels in enumerate(self.displacement_mm.T):
            read = np.flatnonzero(np.isfinite(levels))
            if len(read) < 2:
                continue
            # Two readings either side of a period's end would turn noise into a huge velocity.
            elapsed = np.maximum(np.diff(self.reading_day[read, station]), days[read[1:]] / 2)
            moved = np.where(self.after_offset[read[1:], station], np.nan, np.diff(levels[read]))
            between = slice(read[0] + 1, read[-1] + 1)
            increments[between, station] = np.repeat(moved / elapsed, np.diff(read)) * days[between]
        return increments

    @cached_property
    def rms_increment_mm(self) -> Floats:
        """The root mean square increment, (stations,). Zero where none is known."""
        known = np.isfinite(self.increments_mm).sum(axis=0)
        return np.asarray(np.sqrt(np.nansum(self.increments_mm**2, axis=0) / np.maximum(known, 1)))

    @cached_property
    def continuous_mm(self) -> Floats:
        """(periods, stations), with no gaps or offsets. It ends at the last accepted reading."""
        moved = np.nancumsum(self.increments_mm, axis=0)
        return np.asarray(moved - moved[-1] + self.last_reading_mm)

    def extend(self, increments_mm: Floats) -> Floats:
        """Turn forecast increments, (stations, horizon), into cumulative displacement.

        Periods since a station's last accepted reading move at the first forecast rate.
        """
        unseen = self.periods_since_reading * increments_mm[:, 0]
        return (self.last_reading_mm + unseen)[:, None] + np.cumsum(increments_mm, axis=1)
