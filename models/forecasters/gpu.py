"""Train a batch of fits together, which is how a GPU is kept busy.

A flow names these functions and a worker process calls them, so only the call imports torch.
"""

from collections.abc import Callable, Sequence
from itertools import islice

from slopecast.models.arrays import Weights

from .fit import Fit


def has_gpu() -> bool:
    """Whether this process can train on a GPU."""
    from slopecast.models.networks.trainer import best_device

    return best_device().type == "cuda"


def run_together(fits: Sequence[Fit], clock: Callable[[], float]) -> tuple[list[Weights], float]:
    """What each network's `Fit.run` gives, up to rounding, and the mean seconds for a fit.

    Like networks are trained as one. That gains little on a CPU.
    """
    from slopecast.models.networks.stacking import train_stacked

    from .network import NetworkForecaster

    start, prepared = clock(), []
    for fit in fits:
        forecaster = fit.model.build()
        assert isinstance(forecaster, NetworkForecaster)
        prepared.append(forecaster.prepare(fit.history, fit.horizon, fit.seed))
    trained = iter(train_stacked([job for fit in prepared for job in fit.jobs.values()]))
    weights = [fit.weights(islice(trained, len(fit.jobs))) for fit in prepared]
    return weights, (clock() - start) / len(fits)
