"""The second paper's trend-seasonal decomposition (TSD), as one banded solve.

It minimises J = 1.0 J_trend + 0.8 J_periodic + 0.5 J_random. The periodic part is a sum of
harmonics of the cycle, whose amplitudes and phases may drift. Every term is the square of a
stencil over at most three periods, so the cost is linear in length whatever the cycle.

The random part is what the other two leave. That meets the paper's terminal constraint, that the
parts add up to the series in its last period, by elimination and in every period.
"""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.linalg import solveh_banded

from slopecast.models.arrays import Floats

from .components import Components

TREND_WEIGHT, PERIODIC_WEIGHT, RANDOM_WEIGHT = 1.0, 0.8, 0.5
HARMONICS = 3
# Time scales, in cycles. They give the three terms one unit, so the weights hold at any step.
TREND_BENDS_OVER = 1 / np.pi
HARMONICS_DRIFT_OVER = 1.0
PERIODIC_MOVES_OVER = 1 / 48
# A one-sided value looks back this many cycles.
MEMORY_CYCLES = 4


def tsd(series: Floats, cycle: int) -> Components:
    """Split a whole series, (periods, ...), whose year has `cycle` periods.

    Each value depends on later periods too.
    """
    start = moving_average(series, cycle)
    if len(series) <= cycle:
        return start
    # Solving for the adjustment to the moving average keeps a large offset out of the arithmetic.
    trend = start.trend.reshape(len(series), -1)
    pull = RANDOM_WEIGHT * (series.reshape(trend.shape) - trend)
    gradient = np.repeat(pull[:, None], 1 + HARMONICS, axis=1)
    bends = np.pad(np.diff(trend, 2, axis=0), ((2, 2), (0, 0)))
    gradient[:, 0] -= TREND_WEIGHT * (TREND_BENDS_OVER * cycle) ** 4 * np.diff(bends, 2, axis=0)
    try:
        adjustment, periodic = _solve(gradient, cycle).reshape(2, *series.shape)
    except np.linalg.LinAlgError:
        return start
    return Components(
        start.trend + adjustment, periodic, series - start.trend - adjustment - periodic
    )


def one_sided_tsd(series: Floats, cycle: int, last: int | None = None) -> Components:
    """Each period's parts as TSD gave them when it was the newest, for the `last` periods or all.

    TSD is linear, so those parts are weighted sums, and the weights depend on the length alone.
    """
    first = max(len(series) - last, 0) if last else 0
    parts = np.empty((2, len(series) - first, *series.shape[1:]))
    for end in range(first, len(series)):
        known = series[max(end + 1 - MEMORY_CYCLES * cycle, 0) : end + 1]
        parts[:, end - first] = _newest_weights(len(known), cycle) @ (known - known[-1])
    adjustment, periodic = parts
    return Components(series[first:] + adjustment, periodic, -adjustment - periodic)


def moving_average(series: Floats, cycle: int) -> Components:
    """TSD's start, and its fallback: centred means over a cycle, and over a quarter of one."""
    trend = _centred_mean(series, cycle // 2)
    periodic = _centred_mean(series - trend, cycle // 8)
    return Components(trend, periodic, series - trend - periodic)


def _centred_mean(series: Floats, reach: int) -> Floats:
    # Reflection through the end points carries a slope on, so a straight line is its own mean.
    columns = series.reshape(len(series), -1)
    padded = np.pad(columns, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    means = pd.DataFrame(padded).rolling(2 * reach + 1).mean()
    return np.array(means)[2 * reach :].reshape(series.shape)


@lru_cache(maxsize=MEMORY_CYCLES * 366)
def _newest_weights(periods: int, cycle: int) -> Floats:
    """(2, periods): what each period adds to the newest trend and periodic part."""
    if periods <= cycle:
        # The fallback's means pass through the newest reading.
        return np.zeros((2, periods))
    newest = np.zeros((periods, 1 + HARMONICS, 2))
    newest[-1, 0, 0] = newest[-1, 1:, 1] = RANDOM_WEIGHT
    return np.ascontiguousarray(_solve(newest, cycle).sum(axis=0).T)


def _solve(gradient: Floats, cycle: int) -> Floats:
    """Solve Hessian × x = `gradient`, which is (periods, unknowns, series).

    A period's unknowns are the trend's adjustment and each harmonic. The result holds the
    adjustment and the sum of the harmonics, as (2, periods, series).
    """
    periods, unknowns, columns = gradient.shape
    bands = np.zeros((periods, unknowns, 3 * unknowns))
    for block in _hessian_blocks(cycle):
        for lag, rows in enumerate(block):
            bands[lag : periods - len(block) + 1 + lag] += rows
    solution = solveh_banded(
        bands.reshape(periods * unknowns, -1).T,
        gradient.reshape(-1, columns),
        lower=True,
        overwrite_ab=True,
    ).reshape(gradient.shape)
    return np.stack([solution[:, 0], solution[:, 1:].sum(axis=1)])


@lru_cache
def _hessian_blocks(cycle: int) -> list[Floats]:
    """What the stencils over one, two and three periods add to the Hessian at each place.

    A stencil is a row of coefficients on the unknowns of consecutive periods, and J is the sum
    of the squares of all stencils at all places. A block is (periods spanned, unknowns, bands),
    with the bands counted from the diagonal, as `solveh_banded` takes them.
    """
    trend, *harmonics = np.eye(1 + HARMONICS)
    periodic = np.sum(harmonics, axis=0)
    size = np.sqrt(RANDOM_WEIGHT) * (trend + periodic)
    moves = np.sqrt(PERIODIC_WEIGHT) * PERIODIC_MOVES_OVER * cycle * np.kron([-1, 1], periodic)
    bends = [np.sqrt(TREND_WEIGHT) * (TREND_BENDS_OVER * cycle) ** 2 * np.kron([1, -2, 1], trend)]
    for order, harmonic in enumerate(harmonics, 1):
        # This stencil is zero on any sinusoid of the harmonic's frequency.
        angle = 2 * np.pi * order / cycle
        scale = np.sqrt(PERIODIC_WEIGHT) * HARMONICS_DRIFT_OVER * cycle / (2 * np.sin(angle))
        bends.append(scale * np.kron([1, -2 * np.cos(angle), 1], harmonic))
    blocks = []
    for stencils in map(np.array, ([size], [moves], bends)):
        hessian = np.pad(stencils.T @ stencils, ((0, 0), (0, 3 * len(trend))))
        from_diagonal = [row[place : place + 3 * len(trend)] for place, row in enumerate(hessian)]
        blocks.append(np.reshape(from_diagonal, (-1, len(trend), 3 * len(trend))))
    return blocks
