"""The description of a made-up slope, and the records that it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.record.alignment import align
from slopecast.models.record.drivers import DRIVER_BY_COLUMN, NDVI
from slopecast.models.record.periods import Step, period_end, period_number
from slopecast.models.record.record import Record
from slopecast.models.record.screening import screen

from .instrument import Instrument
from .weather import Climate, Weather

_NDVI_PUBLISHED_AFTER = pd.Timedelta(days=24)


@dataclass(frozen=True, eq=False)
class Slope:
    # From the weather to each day's movement in mm, as one series or as named parts that add up.
    movement: Callable[[Weather], Floats | Mapping[str, Floats | float]]
    # Each station's multiple of that movement, and its first displacement in mm.
    stations: Mapping[str, tuple[float, float]]
    climate: Climate
    instrument: Instrument
    years: int
    step: Step = "month"
    # The least and the most days between readings. Unset, they are taken as each period ends.
    survey_days: tuple[int, int] | None = None
    # The drivers that its record holds.
    measured: tuple[str, ...] = (*DRIVER_BY_COLUMN, NDVI)

    def simulate(self, seed: int = 0, end: str = "2025-12-31") -> "Simulation":
        """The weather, the movement and the readings of the `years` up to the day `end`."""
        random, last = np.random.default_rng(seed), pd.Timestamp(end)
        first = last - pd.DateOffset(years=self.years)
        dates = pd.date_range(first, last, inclusive="right", unit="us", name="date")
        weather = self.climate.weather(dates, self.years, random)
        truth = pd.DataFrame(self.movement(weather), index=dates)
        if self.survey_days:
            days = np.cumsum(random.integers(*self.survey_days, len(dates), endpoint=True)) - 1
            days = days[days < len(dates)]
        else:
            days = np.flatnonzero(dates == period_end(period_number(dates, self.step), self.step))
        multiples, starts_mm = np.transpose(list(self.stations.values()))[..., None]
        true_mm = starts_mm + multiples * truth.sum(axis=1).cumsum().to_numpy()[days]
        readings = {
            "date": np.tile(dates[days], len(self.stations)),
            "true_mm": true_mm.ravel(),
            "station": np.repeat(list(self.stations), len(days)),
            "displacement_mm": self.instrument.read(days.astype(float), true_mm, random)
            .round(1)
            .ravel(),
        }
        return Simulation(self, weather.drivers, truth, pd.DataFrame(readings))


@dataclass(frozen=True, eq=False)
class Simulation:
    """What one seed made of a slope."""

    slope: Slope
    # Daily: date, and each driver under its column name.
    drivers: pd.DataFrame
    # Each day's movement in mm, by date and part, at a station whose multiple is 1.
    truth: pd.DataFrame
    # date, station, displacement_mm as it was read, and true_mm.
    readings: pd.DataFrame

    @property
    def monthly_ndvi(self) -> pd.DataFrame:
        """Each month's date, its highest NDVI, and the day that it is `available_on`."""
        months = self.drivers.resample("ME", on="date")[NDVI].max().reset_index()
        return months.assign(available_on=months["date"] + _NDVI_PUBLISHED_AFTER)

    def record(self) -> Record:
        """The readings and the measured drivers, screened and aligned as a site's are."""
        tables = {
            name: self.monthly_ndvi if name == NDVI else self.drivers
            for name in self.slope.measured
        }
        return align(screen(self.readings)[0], tables, self.slope.step, self.readings["date"].max())
