"""What may push a slope. Each feature can only add to its velocity."""

from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter

from slopecast.models.arrays import Floats
from slopecast.models.record.drivers import GROUNDWATER, RAINFALL, RESERVOIR
from slopecast.models.record.history import History

from .outlook import DriverOutlook

SEASON = "season"

_MEMORIES_DAYS = (7.0, 30.0, 90.0)
_SEASONS = 12
# Beside drivers, the time of year only takes what they cannot explain.
_SEASON_HEIGHT_ALONE = 4.0


def features(history: History, outlook: DriverOutlook) -> tuple[list[str], Floats]:
    """The part that each feature belongs to, and their values, (features, paths, all periods).

    Those of the drivers have a mean of 0 and a standard deviation of 1 over the past. With more
    than a year of history, twelve Gaussian humps around the year follow them.
    """
    periods, year = len(history), history.periods_per_year
    parts, columns = [], []
    for part, values in _driver_features(outlook, 365 / year):
        past = values[0, :periods]
        if past.std() > 1e-6:
            parts.append(part)
            columns.append((values - past.mean()) / past.std())
    if periods > year:
        seasons = np.arange(periods + outlook.horizon) * _SEASONS / year
        apart = (seasons - np.arange(_SEASONS)[:, None] + _SEASONS / 2) % _SEASONS - _SEASONS / 2
        humps = np.exp(-2 * apart**2) * (1 if parts else _SEASON_HEIGHT_ALONE)
        parts += [SEASON] * _SEASONS
        columns += [np.tile(hump, (len(outlook.weights), 1)) for hump in humps - humps.mean()]
    return parts, np.array(columns)


def _driver_features(outlook: DriverOutlook, period_days: float) -> Iterator[tuple[str, Floats]]:
    """Each feature's part and values, (paths, periods + horizon), before they are standardised."""

    def trailing_mean(values: Floats, days: float) -> Floats:
        kept = np.exp(-period_days / days)
        usual = values[0, : -outlook.horizon].mean()
        return np.asarray(lfilter([1 - kept], [1, -kept], values - usual))

    def delayed(values: Floats) -> Floats:
        return np.hstack([values[:, :1], values[:, :-1]])

    shortest, *_, longest = _MEMORIES_DAYS
    if RAINFALL in outlook.past:
        wetness = [trailing_mean(outlook.series(RAINFALL), days) for days in _MEMORIES_DAYS]
        yield from (("rainfall", values) for values in [*wetness, delayed(wetness[0])])
    if RESERVOIR in outlook.past:
        level = outlook.series(RESERVOIR)
        fall = trailing_mean(delayed(level) - level, shortest)
        # High water buoys some slopes, and low water takes the support from others.
        yield from (("reservoir level", values) for values in [level, -level])
        yield from (("drawdown", values) for values in [fall, delayed(fall)])
    if GROUNDWATER in outlook.past:
        level = outlook.series(GROUNDWATER)
        yield from (("groundwater", values) for values in [level, trailing_mean(level, longest)])
