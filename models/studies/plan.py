"""An experiment names the fits that it needs, then turns them into a result. Neither does I/O."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from slopecast.models.arrays import Weights
from slopecast.models.forecasters.base import Predictor
from slopecast.models.forecasters.fit import Fit
from slopecast.models.record.record import Record

from .result import Result

Protocol = Literal["retrospective", "operational"]
RETROSPECTIVE: Protocol = "retrospective"
OPERATIONAL: Protocol = "operational"
PROTOCOLS = (RETROSPECTIVE, OPERATIONAL)
# Those of the first paper. The second names none.
SEEDS = (42, 2024, 2025, 3407, 1234)


class NotRunError(Exception):
    """The site lacks what an experiment needs. The message is the reason that the report gives."""


@dataclass(frozen=True, eq=False)
class Subject:
    """What is studied: one station of a site's monthly record."""

    site_record: Record
    station: str
    # Small networks and short training, to try a study out.
    quick: bool
    # Seconds, for experiments that time something.
    clock: Callable[[], float]

    @cached_property
    def record(self) -> Record:
        """The station alone, from its first reading to its last."""
        whole = self.site_record
        readings = whole.readings[whole.readings["station"] == self.station]
        months = whole.drivers["date"].dt.to_period("M")
        first, last = readings["date"].dt.to_period("M").agg(["min", "max"])
        return replace(
            whole,
            readings=readings.reset_index(drop=True),
            drivers=whole.drivers[months.between(first, last)].reset_index(drop=True),
        )


@dataclass(frozen=True, eq=False)
class TrainedFit:
    """A finished fit. Its weights are loaded on request: those of a whole study fill the memory."""

    fit: Fit
    seconds: float
    load: Callable[[], Weights]

    @property
    def weights(self) -> Weights:
        """Raises `NotRunError` if the fit had too little to learn from."""
        if not (weights := self.load()):
            raise NotRunError("The training period holds too few consecutive readings.")
        return weights

    def predictor(self) -> Predictor:
        """The model with these weights, ready to forecast."""
        return self.fit.model.build().predictor(self.weights)


def no_fits(subject: Subject) -> dict[Hashable, Fit]:
    """For an experiment that trains nothing."""
    return {}


@dataclass(frozen=True)
class Experiment:
    """Both functions run in a worker process, and either may raise `NotRunError`."""

    name: str
    title: str
    # Receives each of `fits`, trained, under the same label.
    evaluate: Callable[[Subject, Mapping[Any, TrainedFit]], Result]
    # Equal fits are trained once, whichever experiments ask for them.
    fits: Callable[[Subject], Mapping[Any, Fit]] = no_fits


@dataclass(frozen=True)
class Study:
    """A paper's experiments, in the order of its report."""

    title: str
    # Paragraphs that open the report: what the protocols are, and how to read the figures.
    introduction: tuple[str, ...]
    experiments: tuple[Experiment, ...]
