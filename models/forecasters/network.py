"""What every network forecaster shares: it prepares jobs, and the one trainer runs them."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from slopecast.models.arrays import Weights
from slopecast.models.networks.samples import prefixed
from slopecast.models.networks.trainer import Job, train
from slopecast.models.record.history import History

from .base import Forecaster

SIZES = ("compact", "paper")


@dataclass(frozen=True, eq=False)
class PreparedFit:
    """A fit before its training. Both fields are empty where there is too little to learn from."""

    # What was learnt without a network, such as scalers.
    statistics: Weights
    jobs: Mapping[str, Job]

    def weights(self, trained: Iterable[Weights]) -> Weights:
        """The statistics, and each job's trained weights, in order, under the job's name."""
        weights = dict(self.statistics)
        for name, network in zip(self.jobs, trained, strict=True):
            weights |= prefixed(name, network)
        return weights


@dataclass(frozen=True)
class NetworkForecaster(Forecaster):
    """Subclasses are frozen dataclasses too, and their fields are the model's options."""

    size: str = "compact"

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise ValueError(f"A network's size is one of {SIZES}, not {self.size!r}")

    @abstractmethod
    def prepare(self, history: History, horizon: int, seed: int) -> PreparedFit:
        """Learn the scalers, and cut the history into each network's samples."""

    def fit(self, history: History, horizon: int, seed: int) -> Weights:
        prepared = self.prepare(history, horizon, seed)
        return prepared.weights(map(train, prepared.jobs.values()))
