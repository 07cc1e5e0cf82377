"""Entry points for a worker process. Naming them does not import torch; calling them does."""

from collections.abc import Callable, Sequence

from slopecast.models.arrays import Weights

from .backtest import Fit


def has_gpu() -> bool:
    from slopecast.models.networks.trainer import best_device

    return best_device().type == "cuda"


def run_together(fits: Sequence[Fit], clock: Callable[[], float]) -> tuple[list[Weights], float]:
    """Each fit's weights, and its share of the time, from one stacked job."""
    from slopecast.models.forecasters.network_stack import run_stacked

    start = clock()
    return run_stacked(fits), (clock() - start) / len(fits)
