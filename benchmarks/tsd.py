"""TSD against a general constrained optimiser on the same objective, in CPU seconds.

    OMP_NUM_THREADS=1 python benchmarks/tsd.py

The optimiser is SLSQP with exact gradients, the paper's limit of 1,000 iterations, its
moving-average start and its terminal constraint. The series are synthetic.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from slopecast.models.arrays import Floats
from slopecast.models.decomposition import tsd as method
from slopecast.models.decomposition.components import Components

CYCLE = 12


def optimised(series: Floats, cycle: int) -> Components:
    """The objective, written term by term and without the product's stencils."""
    start, periods = method.moving_average(series, cycle).trend, len(series)
    angles = 2 * np.pi * np.arange(1, method.HARMONICS + 1)[:, None] / cycle

    def unpack(unknowns: Floats) -> tuple[Components, Floats]:
        trend, harmonics = start + unknowns[:periods], unknowns[periods:-1].reshape(-1, periods)
        periodic = harmonics.sum(axis=0)
        random = np.append((series - trend - periodic)[:-1], unknowns[-1])
        return Components(trend, periodic, random), harmonics

    def terms(unknowns: Floats) -> Floats:
        (trend, periodic, random), waves = unpack(unknowns)
        drift = (waves[:, 2:] - 2 * np.cos(angles) * waves[:, 1:-1] + waves[:, :-2]) / np.sin(
            angles
        )
        weighted = [
            (method.TREND_WEIGHT, (method.TREND_BENDS_OVER * cycle) ** 2 * np.diff(trend, 2)),
            (method.PERIODIC_WEIGHT, method.PERIODIC_MOVES_OVER * cycle * np.diff(periodic)),
            (method.PERIODIC_WEIGHT, method.HARMONICS_DRIFT_OVER * cycle / 2 * drift.ravel()),
            (method.RANDOM_WEIGHT, random),
        ]
        return np.concatenate([np.sqrt(weight) * term for weight, term in weighted])

    def terminal_gap(unknowns: Floats) -> float:
        return float(np.sum(unpack(unknowns)[0], axis=0)[-1] - series[-1])

    # Both are linear in the unknowns, so unit steps give their exact derivatives.
    zero = np.zeros((1 + method.HARMONICS) * periods + 1)
    steps, at_zero = np.eye(len(zero)), terms(zero)
    jacobian = np.array([terms(step) for step in steps]) - at_zero
    gap_slope = np.array([terminal_gap(step) for step in steps]) - terminal_gap(zero)
    scale = at_zero @ at_zero

    def objective(unknowns: Floats) -> tuple[float, Floats]:
        residuals = at_zero + unknowns @ jacobian
        return residuals @ residuals, 2 * jacobian @ residuals

    found = minimize(
        objective,
        zero,
        jac=True,
        method="SLSQP",
        constraints={"type": "eq", "fun": terminal_gap, "jac": lambda _: gap_slope},
        options={"maxiter": 1000, "ftol": 1e-12 * scale},
    )
    if not found.success:
        raise RuntimeError(found.message)
    return unpack(found.x)[0]


def creep(periods: int) -> Floats:
    months = np.arange(periods)
    noise = np.random.default_rng(periods).normal(0, 3, periods)
    return np.asarray(9 * months + 25 * np.sin(2 * np.pi * months / CYCLE) + noise)


def at_every_origin(series: Floats) -> Components:
    memory = method.MEMORY_CYCLES * CYCLE
    ends = range(CYCLE + 1, len(series) + 1)
    newest = [np.array(optimised(series[:end][-memory:], CYCLE))[:, -1] for end in ends]
    return Components(*np.transpose(newest))


def timed(work: Callable[[], Components], repeats: int) -> tuple[Components, float]:
    """The median CPU time, with no filter weights kept from an earlier run."""
    seconds = []
    for _ in range(repeats):
        method._newest_weights.cache_clear()
        start = time.process_time()
        parts = work()
        seconds.append(time.process_time() - start)
    return parts, float(np.median(seconds))


def compare(title: str, ours: Callable[[], Components], theirs: Callable[[], Components]) -> None:
    (parts, seconds), (expected, optimiser_s) = timed(ours, 9), timed(theirs, 1)
    difference_mm = np.abs(np.subtract(parts, expected)).max()
    print(
        f"{title}: {1e3 * seconds:.2f} ms, optimiser {optimiser_s:.2f} s, "
        f"{optimiser_s / seconds:.0f}x; the parts differ by at most {difference_mm:.1e} mm"
    )


def main() -> None:
    for periods in (1_000, 10_000, 100_000):
        seconds = timed(partial(method.tsd, creep(periods), CYCLE), 9)[1]
        print(f"{periods} points: {1e3 * seconds:.1f} ms, {1e6 * seconds / periods:.2f} µs a point")
    for periods in (72, 144):
        series = creep(periods)
        both = (partial(solve, series, CYCLE) for solve in (method.tsd, optimised))
        compare(f"{periods} points", *both)
    series = creep(72)
    ours = partial(method.one_sided_tsd, series, CYCLE, len(series) - CYCLE)
    compare("Every origin of 72 months", ours, partial(at_every_origin, series))


if __name__ == "__main__":
    main()
