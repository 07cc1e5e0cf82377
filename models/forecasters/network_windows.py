"""One network for all of a site's stations, from a window of inputs to each coming increment."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import nn

from slopecast.models.arrays import Floats, Weights
from slopecast.models.networks.inputs import Layout, Scaling, usual_increments_mm
from slopecast.models.networks.samples import futures, within
from slopecast.models.networks.trainer import Job, Training, infer, load
from slopecast.models.record.history import History
from slopecast.models.record.periods import Step

from .base import Predictor
from .network import Lesson, NetworkForecaster

# The first paper's 26 steps, but a year of months: 26 would use up a third of a usual record.
WINDOW: dict[Step, int] = {"month": 12, "week": 26, "day": 26}
NETWORK = "network"
_LEAST_SAMPLES = 12
# More than any fit's steps could visit.
_MOST_SAMPLES = 20_000
_TRAINING = {
    "compact": Training(
        epochs=40, max_steps=150, learning_rate=5e-3, weight_decay=0.1, huber_delta=0.5
    ),
    "paper": Training(epochs=100, max_steps=400, learning_rate=1e-3, huber_delta=0.1),
}


@dataclass(frozen=True)
class WindowForecaster(NetworkForecaster):
    """The first paper's inputs and target, which its model and its baselines share."""

    ndvi: bool = True

    @abstractmethod
    def network(self, window: int, horizon: int) -> Callable[[], nn.Module]:
        """Builds a module from (batch, window, channels) to (batch, horizon)."""

    def layout(self, window: int) -> Layout:
        # The paper knows the season through NDVI alone, which most sites lack.
        return Layout(window, self.ndvi, calendar=self.size == "compact")

    def lesson(self, history: History, horizon: int, seed: int) -> Lesson:
        window = WINDOW[history.step]
        stride = history.displacement_mm.size // _MOST_SAMPLES + 1
        origins = np.arange(len(history) - 1)[::-stride][::-1]
        raw, unit_mm = self.layout(window).raw(history, origins, usual_increments_mm(history))
        targets = futures(history.increments_mm, origins, horizon).mT / unit_mm[..., None]
        # Inside a gap, the latest increment is drawn from the next reading and gives it away.
        read = np.isfinite(history.displacement_mm + history.increments_mm)[origins]
        usable = read & np.isfinite(targets[..., 0])
        if usable.sum() < _LEAST_SAMPLES:
            return Lesson({}, {})
        scaling = Scaling.fit(history, raw[usable])
        inputs = [scaling(raw[usable])]
        job = Job(
            self.network(window, horizon), inputs, targets[usable], _TRAINING[self.size], seed
        )
        return Lesson(scaling.weights() | {"shape": np.array([window, horizon])}, {NETWORK: job})

    def restore(self, weights: Weights) -> "Restored":
        window, horizon = weights["shape"].tolist()
        network = load(self.network(window, horizon), within(NETWORK, weights))
        return Restored(network, self.layout(window), Scaling.load(weights))

    def predictor(self, weights: Weights) -> Predictor:
        return self.restore(weights).predict


@dataclass(frozen=True, eq=False)
class Restored:
    """A trained network with its scalers."""

    network: nn.Module
    layout: Layout
    scaling: Scaling

    def inputs(self, history: History, periods: int = 1) -> tuple[Floats, Floats]:
        """The latest periods' windows, period by period and station by station, and their units.

        The unit is NaN for a station with too few readings to forecast.
        """
        origins = np.arange(len(history))[-periods:]
        raw, unit_mm = self.layout.raw(history, origins, self.scaling.usual(history))
        return self.scaling(raw).reshape(-1, *raw.shape[2:]), unit_mm.ravel()

    def predict(self, history: History, horizon: int) -> Floats:
        inputs, unit_mm = self.inputs(history)
        increments_mm = infer(self.network, [inputs]) * unit_mm[:, None]
        # Beyond the horizon of its training, the last rate holds.
        return history.extend(increments_mm.take(np.arange(horizon), axis=1, mode="clip"))
