"""One network for all of a site's stations, from a window of inputs to each coming increment."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import nn

from slopecast.models.arrays import Floats, Weights
from slopecast.models.networks.inputs import InputLayout, InputScaling, usual_increments_mm
from slopecast.models.networks.samples import futures, unprefixed
from slopecast.models.networks.trainer import Hyperparameters, Job, infer, load
from slopecast.models.record.history import History
from slopecast.models.record.periods import Step

from .base import Predictor
from .network import NetworkForecaster, PreparedFit

# The first paper's 26 steps, but a year of months: 26 would use up a third of a usual record.
WINDOW: dict[Step, int] = {"month": 12, "week": 26, "day": 26}
NETWORK = "network"
_LEAST_SAMPLES = 12
# More than any fit's steps could visit.
_MOST_SAMPLES = 20_000
_HYPERPARAMETERS = {
    "compact": Hyperparameters(
        epochs=40, max_steps=150, learning_rate=5e-3, weight_decay=0.1, huber_delta=0.5
    ),
    "paper": Hyperparameters(epochs=100, max_steps=400, learning_rate=1e-3, huber_delta=0.1),
}


@dataclass(frozen=True)
class WindowForecaster(NetworkForecaster):
    """The first paper's inputs and target, which its model and its baselines share."""

    ndvi: bool = True

    @abstractmethod
    def network(self, window: int, horizon: int) -> Callable[[], nn.Module]:
        """Builds a module from (batch, window, channels) to (batch, horizon)."""

    def layout(self, window: int) -> InputLayout:
        """The inputs that it takes."""
        # The paper knows the season through NDVI alone, which most sites lack.
        return InputLayout(window, self.ndvi, calendar=self.size == "compact")

    def prepare(self, history: History, horizon: int, seed: int) -> PreparedFit:
        """A sample is a station at an origin. Its targets are the next increments, in its unit."""
        window = WINDOW[history.step]
        stride = history.displacement_mm.size // _MOST_SAMPLES + 1
        origins = np.arange(len(history) - 1)[::-stride][::-1]
        unscaled, unit_mm = self.layout(window).unscaled(
            history, origins, usual_increments_mm(history)
        )
        targets = futures(history.increments_mm, origins, horizon).mT / unit_mm[..., None]
        # Inside a gap, the latest increment is drawn from the next reading and gives it away.
        read = np.isfinite(history.displacement_mm + history.increments_mm)[origins]
        usable = read & np.isfinite(targets[..., 0])
        if usable.sum() < _LEAST_SAMPLES:
            return PreparedFit({}, {})
        scaling = InputScaling.fit(history, unscaled[usable])
        build, settings = self.network(window, horizon), _HYPERPARAMETERS[self.size]
        job = Job(build, scaling(unscaled[usable]), targets[usable], settings, seed)
        return PreparedFit(
            scaling.weights() | {"shape": np.array([window, horizon])}, {NETWORK: job}
        )

    def restore(self, weights: Weights) -> "TrainedNetwork":
        """The network and the scalers that a fit stored."""
        window, horizon = weights["shape"].tolist()
        network = load(self.network(window, horizon), unprefixed(NETWORK, weights))
        return TrainedNetwork(network, self.layout(window), InputScaling.load(weights))

    def predictor(self, weights: Weights) -> Predictor:
        return self.restore(weights).predict


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A trained network with its scalers."""

    network: nn.Module
    layout: InputLayout
    scaling: InputScaling

    def inputs(self, history: History, periods: int = 1) -> tuple[Floats, Floats]:
        """The scaled windows that end in the latest `periods`, and their units of movement in mm.

        They are (periods × stations, window, channels) and (periods × stations,). The unit is NaN
        for a station with too few readings to forecast.
        """
        origins = np.arange(len(history))[-periods:]
        unscaled, unit_mm = self.layout.unscaled(
            history, origins, self.scaling.usual_mm_of(history)
        )
        return self.scaling(unscaled).reshape(-1, *unscaled.shape[2:]), unit_mm.ravel()

    def predict(self, history: History, horizon: int) -> Floats:
        """Cumulative displacement in mm, (stations, horizon)."""
        inputs, unit_mm = self.inputs(history)
        increments_mm = infer(self.network, inputs) * unit_mm[:, None]
        # Beyond the horizon of its training, the last rate holds.
        return history.extend(increments_mm.take(np.arange(horizon), axis=1, mode="clip"))
