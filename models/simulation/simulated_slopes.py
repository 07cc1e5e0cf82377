"""Made-up slopes of many kinds, to check that the forecast suits more than one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.record.alignment import align
from slopecast.models.record.drivers import RAINFALL, RESERVOIR
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.models.record.screening import screen

from .synthetic import linger


@dataclass(frozen=True, eq=False)
class Weather:
    """Daily series that a slope may respond to."""

    random: np.random.Generator
    # From 0 on the first day to 1 on the last.
    elapsed: Floats
    rain_mm: Floats
    level_m: Floats

    def soaked(self, days: float, quantile: float) -> Floats:
        """Trailing rain above a threshold, with a mean of 1."""
        stored = linger(self.rain_mm, days)
        excess = np.maximum(stored - np.quantile(stored, quantile), 0)
        return np.asarray(excess / excess.mean())

    def drawdown(self) -> Floats:
        fall = np.maximum(linger(-np.diff(self.level_m, prepend=self.level_m[0]), 20), 0) ** 2
        return np.asarray(fall / fall.mean())

    def wander(self, days: float, spread: float) -> Floats:
        """A factor around 1 that no driver explains."""
        shocks = self.random.normal(0, spread * np.sqrt(2 * days), len(self.elapsed))
        return np.exp(linger(shocks, days))


@dataclass(frozen=True)
class Kind:
    velocity_mm_per_day: Callable[[Weather], Floats]
    step: Step = "month"
    years: int = 7
    noise_mm: float = 3.0
    wet_season: bool = True
    drivers: tuple[str, ...] = (RAINFALL,)
    # The least and most days between surveys. Unset, a reading is taken every day.
    survey_days: tuple[int, int] | None = None


def _stepwise(weather: Weather) -> Floats:
    forced = 0.4 * weather.soaked(20, 0.7) + 0.3 * weather.drawdown()
    return 0.1 + forced * weather.wander(90, 0.3)


_BOTH = (RAINFALL, RESERVOIR)
_MONTHLY = (30, 30)
KINDS = {
    "steady creep": Kind(lambda w: np.full_like(w.elapsed, 0.3), survey_days=_MONTHLY),
    "dormant": Kind(lambda w: np.zeros_like(w.elapsed), survey_days=_MONTHLY),
    "wandering creep": Kind(lambda w: 0.6 * w.wander(300, 0.6), survey_days=_MONTHLY),
    "no season": Kind(lambda w: 0.1 + 0.5 * w.soaked(40, 0.6), wet_season=False),
    "stepwise": Kind(_stepwise, drivers=_BOTH, survey_days=_MONTHLY),
    "stepwise, no drivers": Kind(_stepwise, drivers=(), survey_days=_MONTHLY),
    "stepwise, negative axis": Kind(lambda w: -_stepwise(w), drivers=_BOTH),
    "irregular surveys": Kind(_stepwise, drivers=_BOTH, survey_days=(12, 70)),
    "stabilised": Kind(lambda w: _stepwise(w) * np.where(w.elapsed < 0.55, 1, 0.08), drivers=_BOTH),
    "reactivated": Kind(lambda w: _stepwise(w) * np.where(w.elapsed < 0.55, 0.1, 1), drivers=_BOTH),
    "accelerating": Kind(lambda w: 0.2 / (1.06 - w.elapsed), survey_days=_MONTHLY),
    "episodic, weekly": Kind(
        lambda w: 0.4 * w.soaked(60, 0.9) * w.wander(20, 0.5), "week", years=5, noise_mm=1.0
    ),
    "rain-fed, daily": Kind(
        lambda w: 0.2 + w.soaked(8, 0.7) * w.wander(30, 0.3), "day", years=1, noise_mm=0.5
    ),
}


def simulate_kind(name: str, seed: int = 0, stations: int = 2) -> Record:
    """A slope of one of the `KINDS`, with its own climate and reservoir schedule."""
    kind, random = KINDS[name], np.random.default_rng([seed, *name.encode()])
    dates = pd.date_range(end="2025-12-31", periods=365 * kind.years, unit="us")
    weather = _weather(random, len(dates), kind.wet_season)
    moved_mm = np.cumsum(kind.velocity_mm_per_day(weather))
    least, most = kind.survey_days or (1, 1)
    surveys = np.cumsum(random.integers(least, most + 1, len(dates))) - 1
    surveys = surveys[surveys < len(dates)]
    readings = pd.concat(
        pd.DataFrame(
            {
                "date": dates[surveys],
                "station": f"SIM-{station + 1}",
                "displacement_mm": random.normal(scale * moved_mm[surveys], kind.noise_mm),
            }
        )
        for station, scale in enumerate(random.lognormal(0, 0.4, stations))
    ).reset_index(drop=True)
    table = pd.DataFrame({"date": dates, RAINFALL: weather.rain_mm, RESERVOIR: weather.level_m})
    drivers = dict.fromkeys(kind.drivers, table)
    return align(screen(readings)[0], drivers, kind.step, dates[surveys[-1]])


def _weather(random: np.random.Generator, days: int, wet_season: bool) -> Weather:
    turn = 2 * np.pi * (np.arange(days) / 365.25 + random.random())
    wetness = np.exp(np.cos(turn) * wet_season) * random.lognormal(0, 0.2, days).repeat(365)[:days]
    rain = (random.random(days) < 0.3) * random.gamma(0.7, 10 * wetness)
    schedule = -15 * np.tanh(1.5 * np.cos(turn + random.uniform(-1.5, 1.5)))
    level = 300 + schedule + linger(random.normal(0, 14, days), 40)
    return Weather(random, np.linspace(0, 1, days), rain, level)
