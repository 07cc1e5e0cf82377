"""Train a batch of fits together, which is how a GPU is kept busy. Nothing else uses the GPU.

A flow names these functions and a worker process calls them, so only the call imports torch.
"""

import warnings
from collections.abc import Callable, Sequence

from slopecast.models.arrays import Weights

from .fit import Fit


class GpuError(Exception):
    """There is a GPU, but it did not train the batch. The message is torch's reason."""


def has_gpu() -> bool:
    """Whether there is a GPU. Raises `GpuError` if torch cannot start it, as with an old driver."""
    import torch

    # torch gives that reason only as a warning.
    with warnings.catch_warnings(record=True) as reasons:
        warnings.simplefilter("always")
        found = torch.cuda.is_available()
    if reasons and not found:
        raise GpuError(str(reasons[0].message))
    return found


def run_on_gpu(fits: Sequence[Fit], clock: Callable[[], float]) -> list[tuple[Weights, float]]:
    """`run_together` on the GPU. Raises `GpuError` if it is full, or torch lacks its kernels."""
    try:
        return run_together(fits, clock, "cuda")
    # A card's faults share no class. One that is not the card's will come again on the CPU.
    except Exception as error:
        raise GpuError(f"{type(error).__name__}: {error}".partition("\n")[0]) from None


def run_together(
    fits: Sequence[Fit], clock: Callable[[], float], device: str
) -> list[tuple[Weights, float]]:
    """What `Fit.timed` gives for each network, up to rounding, with like networks trained as one.

    That gains little on a CPU, where a process for each core is faster.
    """
    import torch

    from slopecast.models.networks.stacking import train_stacked

    from .network import NetworkForecaster

    # Starting the device takes seconds, which belong to no fit.
    torch.ones(1, device=device).sum().item()
    prepared = []
    for fit in fits:
        forecaster, start = fit.model.build(), clock()
        assert isinstance(forecaster, NetworkForecaster)
        prepared.append((forecaster.prepare(fit.history, fit.horizon, fit.seed), clock() - start))
    jobs = [job for fit, _ in prepared for job in fit.jobs.values()]
    trained = train_stacked(jobs, torch.device(device), clock)
    return [
        (
            fit.weights(trained[job][0] for job in fit.jobs.values()),
            preparing_s + sum(trained[job][1] for job in fit.jobs.values()),
        )
        for fit, preparing_s in prepared
    ]
