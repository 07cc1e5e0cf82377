"""The rules that any model has to beat."""

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.models.record.history import History

from .base import StatelessForecaster


class NoChange(StatelessForecaster):
    """The station stays where it was last read."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        return np.zeros((len(history.stations), horizon))


class LastIncrement(StatelessForecaster):
    """The newest known increment repeats."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        increments = history.increments_mm
        newest = -1 - np.argmax(np.isfinite(increments[::-1]), axis=0)
        last = np.nan_to_num(increments[newest, range(len(history.stations))])
        return np.repeat(last[:, None], horizon, axis=1)


class Drift(StatelessForecaster):
    """The mean increment so far."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        known = np.isfinite(history.increments_mm).sum(axis=0)
        mean = np.nansum(history.increments_mm, axis=0) / np.maximum(known, 1)
        return np.repeat(mean[:, None], horizon, axis=1)


class Seasonal(StatelessForecaster):
    """The increment of a year before, or the drift where that is unknown."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        year = history.periods_per_year
        periods = len(history) - year + np.arange(horizon) % year
        last_year = history.increments_mm[np.maximum(periods, 0)].T
        return np.where(np.isnan(last_year), Drift().increments_mm(history, horizon), last_year)
