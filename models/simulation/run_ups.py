"""Made-up instruments on slopes whose fate is known, to measure lead times and false alarms."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from slopecast.models.arrays import Floats

START = pd.Timestamp("2020-01-01")
Noise = Literal["white", "drifting", "thermal", "spiky", "rounded"]


def failing_mm(days: Floats, onset: float, failure: float, creep: float, power: float) -> Floats:
    """Creep, in mm/day, until `onset`; then velocity grows as the time left to the `-power`.

    This is Voight's law. A power of 1 is Fukuzono's straight inverse velocity.
    """
    left = ((failure - days) / (failure - onset)).clip(max=1)
    run_up = -np.log(left) if power == 1 else (left ** (1 - power) - 1) / (power - 1)
    return np.asarray(creep * (np.minimum(days, onset) + (failure - onset) * run_up))


def exponential_mm(
    days: Floats, onset: float, failure: float, creep: float, final: float
) -> Floats:
    """Creep until `onset`; then velocity grows by a fixed share a day, to `final` at `failure`."""
    rate = np.log(final / creep) / (failure - onset)
    run_up = np.expm1(rate * (days - onset).clip(0)) / rate
    return np.asarray(creep * (np.minimum(days, onset) + run_up))


def changing_creep_mm(days: Floats, seed: int) -> Floats:
    """Creep that takes a new pace, from 0.02 to 0.95 mm/day, about every three months."""
    random = np.random.default_rng(seed)
    steps_days = np.diff(days, prepend=days[0])
    spell = np.cumsum(random.random(len(days)) < steps_days / 90)
    paces = np.exp(random.uniform(np.log(0.02), np.log(0.95), spell[-1] + 1))
    return np.asarray(np.cumsum(paces[spell] * steps_days))


def noise_mm(days: Floats, kind: Noise, size_mm: float, seed: int) -> Floats:
    """White noise of this standard deviation, with one of the faults of real instruments."""
    random = np.random.default_rng(seed)
    white, shocks = random.normal(0, size_mm, (2, len(days)))
    match kind:
        case "drifting":
            kept = np.exp(-(days[1] - days[0]) / 60)
            return np.asarray(white + lfilter([2 * np.sqrt(1 - kept**2)], [1, -kept], shocks))
        case "thermal":
            cycles = 2 * np.pi * (days / np.array([[1], [365.25]]) + random.random((2, 1)))
            return np.asarray(white + 3 * size_mm * np.sin(cycles).sum(axis=0))
        case "spiky":
            return np.asarray(white + 30 * shocks * (random.random(len(days)) < 0.005))
        case "rounded":
            return np.asarray(np.round(white / (3 * size_mm)) * 3 * size_mm)
    return np.asarray(white)


def readings_table(days: Floats, displacement_mm: Floats, station: str = "A") -> pd.DataFrame:
    dates = (START + pd.to_timedelta(days, unit="D").round("s")).as_unit("us")
    return pd.DataFrame({"date": dates, "station": station, "displacement_mm": displacement_mm})
