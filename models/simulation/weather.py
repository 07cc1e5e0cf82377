"""Made-up daily weather: rain, a reservoir, groundwater and vegetation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from slopecast.models.arrays import Floats
from slopecast.models.record.drivers import GROUNDWATER, NDVI, RAINFALL, RESERVOIR

# The days that rain takes to reach the sliding surface.
_RAIN_LAG_DAYS = 21
# Days of the year, and the level in metres that the reservoir is meant to have on each.
_RESERVOIR_SCHEDULE = [0, 90, 160, 240, 300, 366], [174, 165, 146, 147, 174, 174]


def trailing_mean(daily: Floats, days: float) -> Floats:
    """An exponential mean that starts from zero, and gives the newest day a weight of 1 / days."""
    return np.asarray(lfilter([1 / days], [1, 1 / days - 1], daily))


@dataclass(frozen=True, eq=False)
class Weather:
    """What a slope may respond to. Every series is (days,)."""

    # What is measured: date, and each driver under its column name.
    drivers: pd.DataFrame
    # The trailing mean of the rain that has reached the sliding surface, in mm a day.
    infiltration_mm: Floats
    # How far the reservoir fell since the day before.
    fall_m: Floats
    # NDVI less its usual value for the time of year.
    ndvi_anomaly: Floats
    # For movement that no driver explains.
    random: np.random.Generator


@dataclass(frozen=True)
class Climate:
    """By default the rains peak in July, just after the reservoir's yearly drawdown."""

    has_wet_season: bool = True
    # The seed moves the wet season, and the drawdown, to any time of year.
    random_calendar: bool = False

    def weather(self, dates: pd.DatetimeIndex, years: int, random: np.random.Generator) -> Weather:
        """Draw the weather of consecutive days, which span at most `years` years."""
        rain_day = reservoir_day = dates.day_of_year.to_numpy()
        if self.random_calendar:
            rain_day, reservoir_day = (rain_day + random.integers(365, size=(2, 1))) % 365
        days = len(dates)
        # It is 1 at the height of the wet season, and 0 in the dry one.
        season = np.exp(-(((rain_day - 200) / 65) ** 2)) if self.has_wet_season else 0.35
        year_wetness = random.lognormal(0, 0.22, years + 1)[dates.year - dates.year[0]]
        is_rainy = random.random(days) < 0.2 + 0.3 * season
        rain_mm = np.round(is_rainy * random.gamma(0.8, (4 + 16 * season) * year_wetness), 1)
        off_schedule_m = trailing_mean(random.normal(0, 9, days), 25)
        reservoir_m = np.interp(reservoir_day, *_RESERVOIR_SCHEDULE) + off_schedule_m
        infiltration_mm = trailing_mean(np.pad(rain_mm, (_RAIN_LAG_DAYS, 0))[:days], 20)
        groundwater_m = 182 + 0.1 * (reservoir_m - 160) + 0.6 * infiltration_mm
        groundwater_m += random.normal(0, 0.03, days)
        ndvi_anomaly = trailing_mean(random.normal(0, 0.7, days), 60)
        drivers = {
            "date": dates,
            RAINFALL: rain_mm,
            RESERVOIR: reservoir_m.round(2),
            GROUNDWATER: groundwater_m.round(2),
            NDVI: np.clip(0.45 + 0.3 * season + ndvi_anomaly, 0.05, 0.95),
        }
        fall_m = -np.diff(reservoir_m, prepend=reservoir_m[0])
        return Weather(pd.DataFrame(drivers), infiltration_mm, fall_m, ndvi_anomaly, random)
