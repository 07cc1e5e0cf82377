"""One fit of one model: the unit of training that is keyed, stored and sent to workers."""

from collections.abc import Callable
from dataclasses import dataclass

from slopecast.models.arrays import Weights
from slopecast.models.record.history import History

from .registry import Model


@dataclass(frozen=True, eq=False)
class Fit:
    """Its weights depend on these fields and on the model's code alone."""

    model: Model
    history: History
    horizon: int
    seed: int = 0

    def run(self) -> Weights:
        """Train, and return the weights. They are empty if there was too little to learn from."""
        return self.model.build().fit(self.history, self.horizon, self.seed)

    def timed(self, clock: Callable[[], float]) -> tuple[Weights, float]:
        """The weights, and the seconds that training took, imports aside."""
        self.model.build()
        start = clock()
        return self.run(), clock() - start
