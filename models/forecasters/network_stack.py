"""Run a batch of fits together, which is how a GPU is kept busy."""

from collections.abc import Sequence
from itertools import islice

from slopecast.models.arrays import Weights
from slopecast.models.evaluation.backtest import Fit
from slopecast.models.networks.stacking import train_stacked

from .network import NetworkForecaster


def run_stacked(fits: Sequence[Fit]) -> list[Weights]:
    """What each fit's `run` gives, up to rounding, with like networks trained as one.

    This gains little on a CPU, where a process for each core is faster.
    """
    lessons = {
        fit: forecaster.lesson(fit.history, fit.horizon, fit.seed)
        for fit in fits
        if isinstance(forecaster := fit.model.build(), NetworkForecaster)
    }
    trained = iter(train_stacked([job for each in lessons.values() for job in each.jobs.values()]))
    weights = {fit: each.weights(islice(trained, len(each.jobs))) for fit, each in lessons.items()}
    return [weights[fit] if fit in weights else fit.run() for fit in fits]
