"""Slopes whose fate is known, to measure lead times and false alarms.

Their movement follows time alone, so it needs no weather and can be read at any moment. Each law
takes `days` since `START`, (readings,), and gives displacement in mm.
"""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats

from .instrument import Instrument, Noise

START = pd.Timestamp("2020-01-01")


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
    """The errors of an `Instrument` with this kind and size of noise, on these days."""
    return Instrument(size_mm, kind).read(days, np.zeros(len(days)), np.random.default_rng(seed))


def readings_table(days: Floats, displacement_mm: Floats, station: str = "A") -> pd.DataFrame:
    """One station's readings as a table of date, station and displacement_mm."""
    dates = (START + pd.to_timedelta(days, unit="D").round("s")).as_unit("us")
    return pd.DataFrame({"date": dates, "station": station, "displacement_mm": displacement_mm})
