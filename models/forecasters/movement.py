"""Rules for the three ways in which a slope moves: steadily, in surges, and by the season."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.record.history import History

from .base import StatelessForecaster
from .tracking import Departures, corrected_increments_mm, noise_mm

_CREEP_HALF_LIFE_PERIODS = 6
_CREEP_DEPARTURES = [
    Departures(surge, 0.6 * surge, creep) for surge in (0.1, 1.0) for creep in (0.1, 1.0, 5.0)
]

_USUAL_PERIODS = 24
_SURGE_THRESHOLD_NOISES = 3.0
_PRIOR_PERSISTENCE = 0.5
_PRIOR_SURGE_NOISES = 5.0

_HALF_LIFE_YEARS = 3.0
_SEASON_WIDTH_YEARS = 1 / 30
_SEASON_DEPARTURES = [Departures(surge=1.0, sensitivity=1.4, creep=0.3)]


class Creep(StatelessForecaster):
    """The recent velocity, with survey noise filtered out of it and out of the last reading."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        weights = _recency(history, _CREEP_HALF_LIFE_PERIODS)
        mean = np.nansum(weights * history.increments_mm, axis=0) / (weights.sum(axis=0) + 1e-12)
        return corrected_increments_mm(
            history, np.tile(mean, (len(history) + horizon, 1)), _CREEP_DEPARTURES
        )


class Persistence(StatelessForecaster):
    """The median increment, and a surge above it that fades as the site's earlier ones did.

    In units of the survey noise, an excess x over the median is a surge of x³ / (x² + 3²), so one
    within the noise counts for little. The forecast h periods ahead is median + surge × p^h. The
    persistence p is the least-squares slope of each next excess on the surge before it, over all
    stations, and is drawn towards 0.5.
    """

    def increments_mm(self, history: History, horizon: int) -> Floats:
        noise = noise_mm(history.increments_mm)
        increments = pd.DataFrame(history.increments_mm / noise).ffill()
        usual = np.nan_to_num(increments.rolling(_USUAL_PERIODS, min_periods=1).median())
        increments = np.nan_to_num(increments)
        excess = increments - usual
        surges = excess**3 / (excess**2 + _SURGE_THRESHOLD_NOISES**2)

        weighted = (
            (_recency(history, _HALF_LIFE_YEARS * history.periods_per_year)[1:]) * surges[:-1]
        )
        prior = _PRIOR_SURGE_NOISES**2
        carried = np.sum(weighted * (increments[1:] - usual[:-1])) + prior * _PRIOR_PERSISTENCE
        persistence = np.clip(carried / (np.sum(weighted * surges[:-1]) + prior), 0, 1)
        fading = persistence ** np.arange(1, horizon + 1)
        return np.asarray((usual[-1, :, None] + surges[-1, :, None] * fading) * noise[:, None])


class SeasonalMean(StatelessForecaster):
    """The mean movement at this time of year, scaled to how the current year compares."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        year = history.periods_per_year
        if len(history) < year:
            return np.full((len(history.stations), horizon), np.nan)
        phase = np.arange(len(history) + horizon) % year
        weights = _recency(history, _HALF_LIFE_YEARS * year)
        # For each time of year: the weighted sum of the increments, and the sum of the weights.
        sums = np.zeros((year, 2, len(history.stations)))
        terms = [weights * np.nan_to_num(history.increments_mm), weights]
        np.add.at(sums, phase[: len(history)], np.stack(terms, axis=1))

        apart_years = ((np.arange(year)[:, None] - np.arange(year)) / year + 0.5) % 1 - 0.5
        # A time of year that was never read takes the mean of the others.
        kernel = np.exp(-((apart_years / _SEASON_WIDTH_YEARS) ** 2) / 2) + 1e-3
        by_season = kernel @ sums[:, 0] / (kernel @ sums[:, 1] + 1e-12)
        yearly = by_season.sum(axis=0)
        # The shape of the whole site's year, scaled to what each station moves in one.
        shared = np.outer(by_season @ np.sign(yearly), yearly) / (np.abs(yearly).sum() + 1e-12)
        return corrected_increments_mm(
            history, ((by_season + shared) / 2)[phase], _SEASON_DEPARTURES
        )


def _recency(history: History, half_life_periods: float) -> Floats:
    """A weight for each increment, which is zero where it is unknown."""
    fading = 0.5 ** (np.arange(len(history))[::-1, None] / half_life_periods)
    return np.asarray(fading * np.isfinite(history.increments_mm))
