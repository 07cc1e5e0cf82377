"""A made-up reservoir slope whose truth is known, for the demo and for tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from slopecast.models.arrays import Floats
from slopecast.models.record.alignment import align
from slopecast.models.record.drivers import GROUNDWATER, NDVI, RAINFALL, RESERVOIR
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.models.record.screening import screen

# How strongly each station responds, and where its displacement starts.
STATIONS = {"SYN-1": (1.0, 320.0), "SYN-2": (1.6, 410.0), "SYN-3": (0.55, 150.0)}
GNSS_NOISE_MM = 3.0
RAIN_LAG_DAYS = 21
NDVI_DELAY = pd.Timedelta(days=24)


@dataclass(frozen=True, eq=False)
class SyntheticSlope:
    # Daily: date, and each driver under its column name.
    drivers: pd.DataFrame
    # Daily movement of a station of unit response: creep_mm, rain_mm, drawdown_mm, vegetation_mm.
    truth: pd.DataFrame
    # At each period's end: date, station, displacement_mm (with noise) and true_mm.
    readings: pd.DataFrame
    step: Step

    @property
    def monthly_ndvi(self) -> pd.DataFrame:
        months = self.drivers.resample("ME", on="date")[NDVI].max().reset_index()
        return months.assign(available_on=months["date"] + NDVI_DELAY)

    def record(self) -> Record:
        drivers = dict.fromkeys((RAINFALL, RESERVOIR, GROUNDWATER), self.drivers)
        drivers[NDVI] = self.monthly_ndvi
        return align(screen(self.readings)[0], drivers, self.step, self.readings["date"].max())


def simulate(
    seed: int = 0, years: int = 6, step: Step = "month", end: str = "2025-12-31"
) -> SyntheticSlope:
    """Step-like creep driven by lagged rain and drawdown, and faster under sparse vegetation."""
    random = np.random.default_rng(seed)
    last = pd.Timestamp(end)
    dates = pd.date_range(last - pd.DateOffset(years=years), last, inclusive="right", unit="us")
    day = dates.day_of_year.to_numpy()
    summer = np.exp(-(((day - 200) / 65) ** 2))

    wetness = random.lognormal(0, 0.22, years + 1)[dates.year - dates.year[0]]
    rains = random.random(len(day)) < 0.2 + 0.3 * summer
    rain = np.round(rains * random.gamma(0.8, (4 + 16 * summer) * wetness), 1)
    schedule = np.interp(day, [0, 90, 160, 240, 300, 366], [174, 165, 146, 147, 174, 174])
    reservoir = schedule + linger(random.normal(0, 9, len(day)), 25)
    soaked = linger(np.append(np.zeros(RAIN_LAG_DAYS), rain)[: len(day)], 20)
    groundwater = 182 + 0.1 * (reservoir - 160) + 0.6 * soaked + random.normal(0, 0.03, len(day))
    vigour = linger(random.normal(0, 0.7, len(day)), 60)
    ndvi = np.clip(0.45 + 0.3 * summer + vigour, 0.05, 0.95)
    fall = linger(-np.diff(reservoir, prepend=reservoir[0]), 25)

    truth = pd.DataFrame(
        {
            "creep_mm": 0.12,
            "rain_mm": 0.45 * np.maximum(soaked - 3.5, 0),
            "drawdown_mm": 6.0 * np.maximum(fall - 0.12, 0),
            "vegetation_mm": 4.0 * np.maximum(-linger(vigour, 30), 0),
        },
        index=pd.Index(dates, name="date"),
    )
    frequency = {"month": "ME", "week": "W-SUN", "day": "D"}[step]
    moved = truth.sum(axis=1).cumsum().asfreq(frequency)
    readings = pd.concat(
        (start_mm + response * moved).reset_index(name="true_mm").assign(station=station)
        for station, (response, start_mm) in STATIONS.items()
    ).reset_index(drop=True)
    noise = random.normal(0, GNSS_NOISE_MM, len(readings))
    readings["displacement_mm"] = (readings["true_mm"] + noise).round(1)
    drivers = {RAINFALL: rain, RESERVOIR: reservoir.round(2), GROUNDWATER: groundwater.round(2)}
    return SyntheticSlope(
        pd.DataFrame({"date": dates, **drivers, NDVI: ndvi}), truth, readings, step
    )


def linger(values: Floats, days: float) -> Floats:
    """A trailing exponential mean."""
    return np.asarray(lfilter([1 / days], [1, 1 / days - 1], values))
