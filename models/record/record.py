"""A site's aligned record, from which the history at any origin can be recovered exactly."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from slopecast.models.arrays import Dates, Flags, Floats, Integers

from .drivers import NDVI, PROVISIONAL, RAINFALL
from .history import History
from .periods import STOPPED_AFTER_INTERVALS, Step, day_number, period_number


@dataclass(frozen=True, eq=False)
class Record:
    """The closed periods of a site. Made by `alignment.align`."""

    step: Step
    # Screened readings that closed a period at some time, ordered by station and date.
    readings: pd.DataFrame
    # One row for each period: its `date`, and the drivers.
    drivers: pd.DataFrame

    def __len__(self) -> int:
        return len(self.drivers)

    @cached_property
    def dates(self) -> Dates:
        """The last day of each period."""
        return np.asarray(self.drivers["date"], dtype="datetime64[D]")

    @cached_property
    def stations(self) -> tuple[str, ...]:
        """Every station, in the order of the station axis of arrays."""
        return tuple(sorted(self.readings["station"].unique()))

    def at(self, origin: int) -> History:
        """What was known at the end of the period with this index. A negative one counts back.

        Each period has the last reading that counted as accepted at that time. Stations that had
        none yet are left out; `columns` places the rest.
        """
        origin = range(len(self))[origin]
        rows = self._rows
        counted = (rows.accepted_from <= origin) & (origin < rows.accepted_until)
        places = rows.period[counted], rows.station[counted]
        shape = origin + 1, len(self.stations)
        # The row of the last counted reading in each period and station, or -1.
        latest = np.full(shape, -1)
        np.maximum.at(latest, places, np.flatnonzero(counted))
        after_offset = np.zeros(shape, dtype=bool)
        np.logical_or.at(after_offset, places, rows.after_offset[counted])
        begun = np.flatnonzero((latest >= 0).any(axis=0))
        latest = latest[:, begun]
        return History(
            self.step,
            self.dates[: origin + 1],
            tuple(self.stations[column] for column in begun),
            np.where(latest >= 0, rows.displacement_mm[latest], np.nan),
            np.where(latest >= 0, rows.day[latest], np.nan),
            after_offset[:, begun],
            self._drivers_at(origin),
        )

    def until(self, origin: int) -> "Record":
        """The record as it stood then. It stays the same when later data arrives."""
        rows = self._rows
        known = rows.accepted_from <= origin
        readings = self.readings.assign(
            accepted_from=self.readings["accepted_from"].where(known),
            accepted_until=self.readings["accepted_until"].where(rows.accepted_until <= origin),
            after_offset=rows.after_offset & known,
        )[rows.period <= origin]
        drivers = self.drivers[: origin + 1].drop(columns=NDVI, errors="ignore")
        return Record(self.step, readings.reset_index(drop=True), drivers)

    def begun(self, origin: int) -> Integers:
        """Where the stations of `until(origin)` stand among the record's."""
        return np.unique(self._rows.station[self._rows.period <= origin])

    def columns(self, history: History) -> Integers:
        """Where a history's stations stand among the record's."""
        return np.searchsorted(self.stations, history.stations)

    @cached_property
    def reporting(self) -> Flags:
        """(periods, stations): the station had begun, and had not stopped, at the period's end."""
        rows = self._rows
        latest = np.full((len(self), len(self.stations)), -1)
        np.maximum.at(latest, (rows.period, rows.station), np.arange(len(rows.period)))
        read_in_period = latest >= 0
        latest = np.maximum.accumulate(latest, axis=0)
        lag_days = day_number(self.dates)[:, None] - rows.day[latest]
        usual_days = self.readings["usual_interval_days"].to_numpy()[latest]
        on_time = (latest >= 0) & (lag_days < STOPPED_AFTER_INTERVALS * usual_days)
        return np.asarray(read_in_period | on_time)

    @cached_property
    def last_reading_day(self) -> Floats:
        """(periods, stations): the `day_number` of the last reading accepted at each origin."""
        rows, end = self._rows, len(self)
        days = np.full((end + 1, len(self.stations)), -np.inf)
        lasting = rows.accepted_until >= end
        first_counted = rows.accepted_from[lasting].clip(0, end), rows.station[lasting]
        np.maximum.at(days, first_counted, rows.day[lasting])
        days = np.maximum.accumulate(days)
        for row in np.flatnonzero(~lasting):
            counted = slice(rows.accepted_from[row], rows.accepted_until[row]), rows.station[row]
            days[counted] = np.maximum(days[counted], rows.day[row])
        return days[:end]

    def _drivers_at(self, origin: int) -> dict[str, Floats]:
        """The drivers that had a value by then, with rain as its blanks were understood then."""
        columns = self._driver_columns
        provisional = columns.get(PROVISIONAL + RAINFALL)
        undecided = provisional is not None and np.isfinite(provisional[origin:]).any()
        known = {
            name: (columns.get(PROVISIONAL + name, values) if undecided else values)[: origin + 1]
            for name, values in columns.items()
            if name != NDVI and not name.startswith(PROVISIONAL)
        }
        return {name: values for name, values in known.items() if np.isfinite(values).any()}

    @cached_property
    def _driver_columns(self) -> Mapping[str, Floats]:
        return {name: self.drivers[name].to_numpy() for name in self.drivers.columns.drop("date")}

    @cached_property
    def _rows(self) -> "_Rows":
        def index(column: str) -> Integers:
            times = self.readings[column]
            periods = period_number(times, self.step) - period_number(self.dates[:1], self.step)
            return np.where(times.isna(), len(self), periods)

        return _Rows(
            station=np.searchsorted(self.stations, self.readings["station"].to_numpy(dtype=str)),
            period=index("date"),
            accepted_from=index("accepted_from"),
            accepted_until=index("accepted_until"),
            day=day_number(self.readings["date"]),
            displacement_mm=self.readings["displacement_mm"].to_numpy(),
            after_offset=self.readings["after_offset"].to_numpy(),
        )


@dataclass(frozen=True, eq=False)
class _Rows:
    """The readings as arrays, with times as period indexes: `at` runs once for every origin."""

    station: Integers
    period: Integers
    accepted_from: Integers
    accepted_until: Integers
    day: Floats
    displacement_mm: Floats
    after_offset: Flags
