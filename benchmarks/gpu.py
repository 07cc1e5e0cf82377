"""Check and time the whole GPU path. It ends with status 1 if a check fails.

    python benchmarks/gpu.py [--models NAME ...] [--sizes compact paper]

It needs only `slopecast.models` and its numerical libraries, and the data is synthetic. Each
network is fitted for five seeds at five origins: stacked, one by one, and for one origin on the
CPU. Without a GPU the script rehearses the same steps on the CPU, and says so.
"""

import argparse
import sys
from collections.abc import Sequence
from time import perf_counter

import numpy as np
import torch

from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.gpu import GpuError, has_gpu, run_on_gpu, run_together
from slopecast.models.forecasters.network import SIZES
from slopecast.models.forecasters.registry import REGISTRY, Model
from slopecast.models.record.record import Record
from slopecast.models.simulation.synthetic import simulate

NETWORKS = [name for name, entry in REGISTRY.items() if entry.network]
SEEDS = range(5)
FRACTIONS = (0.6, 0.65, 0.7, 0.75, 0.8)
# Forecasts may differ by this many standard deviations of the seeds. Stacking changes only the
# rounding, while the CPU also draws other dropout masks.
STACKING_TOLERANCE, DEVICE_TOLERANCE = 1.0, 2.0


def check_model(model: Model, record: Record, device: str) -> list[str]:
    """Print the model's row of the table, and return what failed."""
    histories = [record.at(int(fraction * len(record))) for fraction in FRACTIONS]
    fits = [Fit(model, history, 1, seed) for history in histories for seed in SEEDS]
    # These also load the kernels, before anything is timed.
    first, again = (run_together(fits[:2], perf_counter, device)[0][0] for _ in range(2))
    runs = [
        run_together(fits, perf_counter, device),
        [run_together([fit], perf_counter, device)[0] for fit in fits],
        [fit.timed(perf_counter) for fit in fits[: len(SEEDS)]],
    ]
    latest = record.at(-1)
    stacked, separate, on_cpu = (
        np.array([model.build().predictor(weights)(latest, 1) for weights, _ in run])
        for run in runs
    )
    spread_mm = on_cpu.std(axis=0, ddof=1).mean()
    stacking = np.abs(stacked - separate).mean() / spread_mm
    devices = np.abs(stacked[: len(SEEDS)] - on_cpu).mean() / spread_mm
    seconds = [np.mean([fit_s for _, fit_s in run]) for run in runs]
    title = f"{model.name}, {dict(model.options)['size']}"
    numbers = " | ".join(f"{number:.3g}" for number in (*seconds, stacking, devices))
    print(f"| {title} | {numbers} |", flush=True)
    checks = {
        "stacked fits differ from separate ones": stacking <= STACKING_TOLERANCE,
        "fits differ from those of the CPU": devices <= DEVICE_TOLERANCE,
        "the same seed gave other weights": all(np.array_equal(first[k], again[k]) for k in first),
    }
    return [f"{title}: {fault}" for fault, passed in checks.items() if not passed]


def check_full_memory(record: Record) -> list[str]:
    """A full card must raise the error that sends a refresh to the CPU."""
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        run_on_gpu([Fit(Model.of("attention_moe", size="paper"), record.at(-1), 1)], perf_counter)
    except GpuError:
        return []
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    return ["a GPU with no memory to spare raised no GpuError"]


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    chosen, record = parser.parse_args(arguments), simulate(step="week").record()
    device = "cuda" if has_gpu() else "cpu"
    print(torch.cuda.get_device_name() if device == "cuda" else "No GPU: rehearsing on the CPU")
    print("Times are seconds a fit. Differences are in standard deviations of the seeds.\n")
    print("| Model | Stacked | One by one | CPU | Stacked less one by one | Stacked less CPU |")
    print("|---|---|---|---|---|---|")
    faults = [
        fault
        for size in chosen.sizes
        for name in chosen.models
        for fault in check_model(Model.of(name, size=size), record, device)
    ]
    if device == "cuda":
        faults += check_full_memory(record)
    print("", *faults or [f"Every check passed on the {device} device."], sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
