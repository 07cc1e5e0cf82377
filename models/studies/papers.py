"""Each paper's study by name. Nothing is imported until one is asked for."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from slopecast.models.forecasters.fit import Fit

from .plan import Experiment, NotRunError, Study, Subject, TrainedFit
from .result import Result

Paper = Literal["attention-moe", "tsd-tet"]


def study_of(paper: Paper) -> Study:
    """The paper's study. Asking for it imports torch."""
    study: Study = import_module(f"{__package__}.{paper.replace('-', '_')}").STUDY
    return study


def planned(experiment: Experiment, subject: Subject) -> Mapping[Any, Fit] | Result:
    """The experiment's fits, or the result that says why it cannot run."""
    try:
        return experiment.fits(subject)
    except NotRunError as reason:
        return Result(not_run=str(reason))


def evaluated(
    experiment: Experiment, subject: Subject, trained: Mapping[Any, TrainedFit] | Result
) -> Result:
    """The experiment's result from its trained fits, or the result that says why it cannot run."""
    if isinstance(trained, Result):
        return trained
    try:
        return experiment.evaluate(subject, trained)
    except NotRunError as reason:
        return Result(not_run=str(reason))
