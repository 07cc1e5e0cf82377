"""Five seeds at five origins, stacked into one job, against the same fits one after another.

    python benchmarks/gpu.py [--sizes compact paper]

It needs only `slopecast.models` and its numerical libraries. The data is synthetic. Stacking is
meant for a GPU: without one the script still runs, and says that it timed the CPU.
"""

import argparse
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from slopecast.models.arrays import Weights
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.gpu import run_together
from slopecast.models.forecasters.network import SIZES
from slopecast.models.forecasters.registry import Model
from slopecast.models.simulation.synthetic import simulate

SEEDS = range(5)
FRACTIONS = (0.6, 0.65, 0.7, 0.75, 0.8)

Trainer = Callable[[Sequence[Fit]], list[Weights]]


def run_separately(fits: Sequence[Fit]) -> list[Weights]:
    return [fit.run() for fit in fits]


def run_stacked(fits: Sequence[Fit]) -> list[Weights]:
    return run_together(fits, time.perf_counter)[0]


def timed(train: Trainer, fits: Sequence[Fit]) -> tuple[list[Weights], float]:
    """Weights come back to the CPU, so the GPU has finished when the clock stops."""
    train(fits[:2])  # Loads the kernels.
    start = time.perf_counter()
    return train(fits), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    record = simulate(step="week").record()
    histories = [record.at(int(fraction * len(record))) for fraction in FRACTIONS]
    sizes = parser.parse_args().sizes
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU: timing the CPU")
    for size in sizes:
        model = Model.of("attention_moe", size=size)
        fits = [Fit(model, history, 1, seed) for history in histories for seed in SEEDS]
        (separate, slow_s), (stacked, fast_s) = (
            timed(run_separately, fits),
            timed(run_stacked, fits),
        )
        paths = np.array(
            [
                [model.build().predictor(weights)(record.at(-1), 1) for weights in trained]
                for trained in (separate, stacked)
            ]
        ).reshape(2, len(FRACTIONS), len(SEEDS), -1)
        apart_mm, spread_mm = np.abs(paths[0] - paths[1]).mean(), paths.std(axis=2).mean()
        print(
            f"{size}: {slow_s:.1f} s one by one, {fast_s:.1f} s stacked, "
            f"{slow_s / fast_s:.1f}x. Their forecasts differ by "
            f"{apart_mm:.3f} mm, and the seeds by {spread_mm:.3f} mm."
        )


if __name__ == "__main__":
    main()
