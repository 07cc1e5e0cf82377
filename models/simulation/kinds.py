"""Slopes of many kinds, to check that the forecast suits more than one."""

from functools import partial

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.models.record.drivers import RAINFALL, RESERVOIR

from .instrument import Instrument
from .slope import Slope
from .weather import Climate, Weather, trailing_mean


def _elapsed(weather: Weather) -> Floats:
    """From 0 on the first day to 1 on the last."""
    return np.linspace(0, 1, len(weather.drivers))


def _wetness(weather: Weather, days: float, quantile: float) -> Floats:
    """How far the rain of the last `days` exceeds a quantile of itself, scaled to a mean of 1."""
    trailing_mm = trailing_mean(weather.drivers[RAINFALL].to_numpy(), days)
    excess_mm = np.maximum(trailing_mm - np.quantile(trailing_mm, quantile), 0)
    return np.asarray(excess_mm / excess_mm.mean())


def _wander(weather: Weather, days: float, spread: float) -> Floats:
    """A factor around 1 that no driver explains. Its logarithm has this spread and memory."""
    shocks = weather.random.normal(0, spread * np.sqrt(2 * days), len(weather.drivers))
    return np.exp(trailing_mean(shocks, days))


def _stepwise(weather: Weather) -> Floats:
    drawdown = np.maximum(trailing_mean(weather.fall_m, 20), 0) ** 2
    forced = 0.4 * _wetness(weather, 20, 0.7) + 0.3 * drawdown / drawdown.mean()
    return np.asarray(0.1 + forced * _wander(weather, 90, 0.3))


_slope = partial(
    Slope,
    stations={"SIM-1": (0.8, 0.0), "SIM-2": (1.3, 0.0)},
    climate=Climate(random_calendar=True),
    instrument=Instrument(noise_mm=3.0),
    years=7,
    survey_days=(1, 1),
    measured=(RAINFALL,),
)
_surveyed = partial(_slope, survey_days=(30, 30))
_on_reservoir = partial(_slope, measured=(RAINFALL, RESERVOIR))

KINDS = {
    "steady creep": _surveyed(lambda w: np.full(len(w.drivers), 0.3)),
    "dormant": _surveyed(lambda w: np.zeros(len(w.drivers))),
    "wandering creep": _surveyed(lambda w: 0.6 * _wander(w, 300, 0.6)),
    "no season": _slope(
        lambda w: 0.1 + 0.5 * _wetness(w, 40, 0.6),
        climate=Climate(has_wet_season=False, random_calendar=True),
    ),
    "stepwise": _on_reservoir(_stepwise, survey_days=(30, 30)),
    "stepwise, no drivers": _surveyed(_stepwise, measured=()),
    "stepwise, negative axis": _on_reservoir(lambda w: -_stepwise(w)),
    "irregular surveys": _on_reservoir(_stepwise, survey_days=(12, 70)),
    "stabilised": _on_reservoir(lambda w: _stepwise(w) * np.where(_elapsed(w) < 0.55, 1, 0.08)),
    "reactivated": _on_reservoir(lambda w: _stepwise(w) * np.where(_elapsed(w) < 0.55, 0.1, 1)),
    "accelerating": _surveyed(lambda w: 0.2 / (1.06 - _elapsed(w))),
    "episodic, weekly": _slope(
        lambda w: 0.4 * _wetness(w, 60, 0.9) * _wander(w, 20, 0.5),
        instrument=Instrument(noise_mm=1.0),
        years=5,
        step="week",
    ),
    "rain-fed, daily": _slope(
        lambda w: 0.2 + _wetness(w, 8, 0.7) * _wander(w, 30, 0.3),
        instrument=Instrument(noise_mm=0.5),
        years=1,
        step="day",
    ),
}
