"""The second paper's influencing factors, in a low and a high frequency band.

A series' low band is its TSD trend and periodic part, and its high band is its random part.
Factors are sums and differences over one or two periods, taken within a band.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import spearmanr

from slopecast.models.arrays import Floats
from slopecast.models.record.drivers import DRIVER_BY_COLUMN, GROUNDWATER, RAINFALL, RESERVOIR
from slopecast.models.record.history import History

from .components import Components

Band = Literal["low", "high"]
# Arrays of (periods, stations): displacement's three parts, and each `<driver>/<band>`.
Signals = Mapping[str, Floats]

DISPLACEMENT = "displacement_mm"
# The band that each part is compared with, and forecast from.
BAND_OF: dict[str, Band] = {"periodic": "low", "random": "high"}
SIGNIFICANCE = 0.05
_LEAST_PAIRS = 5


class Factor(NamedTuple):
    """A weighted sum of recent values of displacement, or of a driver."""

    source: str
    # The weights of this period's value and of those before it.
    taps: tuple[int, ...]
    meaning: str


FACTORS = {
    "D0": Factor(DISPLACEMENT, (1,), "cumulative displacement"),
    "D1": Factor(DISPLACEMENT, (1, -1), "one month's movement"),
    "D2": Factor(DISPLACEMENT, (1, 0, -1), "two months' movement"),
    "R1": Factor(RAINFALL, (1,), "one month's rain"),
    "R2": Factor(RAINFALL, (1, 1), "two months' rain"),
    "W0": Factor(RESERVOIR, (1,), "reservoir level"),
    "W1": Factor(RESERVOIR, (1, -1), "one month's change in reservoir level"),
    "W2": Factor(RESERVOIR, (1, 0, -1), "two months' change in reservoir level"),
    "G0": Factor(GROUNDWATER, (1,), "groundwater level"),
    "G1": Factor(GROUNDWATER, (1, -1), "one month's change in groundwater level"),
    "G2": Factor(GROUNDWATER, (1, 0, -1), "two months' change in groundwater level"),
}
# D0 grows without bound, and its high band is the random part itself.
CANDIDATES = [name for name in FACTORS if name != "D0"]


def decomposed_signals(history: History, decompose: Callable[[Floats, int], Components]) -> Signals:
    """Split displacement and the drivers with `decompose`, which takes a series and its cycle.

    A driver's bands are NaN wherever it is unknown.
    """
    absent = np.full(len(history), np.nan)
    drivers = np.column_stack([history.drivers.get(name, absent) for name in DRIVER_BY_COLUMN])
    series = np.column_stack([_bridged(history), _filled(drivers)])
    parts = decompose(series, history.periods_per_year)
    periods, stations = len(parts.trend), len(history.stations)
    signals = {name: part[:, :stations] for name, part in parts._asdict().items()}
    for band, values in _bands(parts).items():
        known = np.where(np.isnan(drivers[-periods:]), np.nan, values[:, stations:])
        for name, column in zip(DRIVER_BY_COLUMN, known.T, strict=True):
            signals[f"{name}/{band}"] = np.repeat(column[:, None], stations, axis=1)
    return signals


def factor(signals: Signals, name: str, band: Band) -> Floats:
    """One of `FACTORS` within a band, (periods, stations), in the unit of its source."""
    source, taps, _ = FACTORS[name]
    if source == DISPLACEMENT:
        return filtered(_bands(parts_of(signals))[band], taps)
    return filtered(signals[f"{source}/{band}"], taps)


def parts_of(signals: Signals) -> Components:
    """The three parts of displacement, each (periods, stations) in mm."""
    return Components(*(signals[name] for name in Components._fields))


def filtered(series: Floats, taps: tuple[int, ...]) -> Floats:
    """Σ taps[lag] × series[period − lag], along the first axis. NaN until all lags exist."""
    padded = np.concatenate([np.full((len(taps) - 1, *series.shape[1:]), np.nan), series])
    lagged = [tap * padded[lead : lead + len(series)] for lead, tap in enumerate(taps[::-1]) if tap]
    return np.asarray(sum(lagged))


def spearman(part: Floats, candidate: Floats) -> tuple[float, float]:
    """Rank correlation and its p-value, over the pairs that are known. NaN without variation."""
    pairs = np.column_stack([part, candidate])
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if len(pairs) < _LEAST_PAIRS or np.ptp(pairs, axis=0).min() < 1e-9:
        return np.nan, np.nan
    rho, p_value = spearmanr(pairs)
    return float(rho), float(p_value)


def _bands(parts: Components) -> dict[Band, Floats]:
    return {"low": parts.trend + parts.periodic, "high": parts.random}


def _bridged(history: History) -> Floats:
    """Continuous displacement, carried on at its last rate since a station's last reading."""
    since, stations = history.periods_since_reading, range(len(history.stations))
    last_rate = np.nan_to_num(history.increments_mm[-1 - since, stations])
    unseen = np.maximum(np.arange(1 - len(history), 1)[:, None] + since, 0)
    return np.asarray(history.continuous_mm + unseen * last_rate)


def _filled(drivers: Floats) -> Floats:
    """A gap takes the mean so far, and the periods before a driver begins take its first value."""
    known = np.isfinite(drivers)
    counts = np.cumsum(known, axis=0)
    first = np.nan_to_num(drivers[known.argmax(axis=0), range(drivers.shape[1])])
    means = np.where(counts > 0, np.nancumsum(drivers, axis=0) / np.maximum(counts, 1), first)
    return np.where(known, drivers, means)
