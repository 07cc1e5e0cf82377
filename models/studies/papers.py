"""Each paper's study by name. Nothing is imported until one is asked for."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from slopecast.models.evaluation.backtest import Fit

from .plan import Experiment, NotRunError, Study, Subject, Trained
from .result import Result

Paper = Literal["attention-moe", "tsd-tet"]


def study_of(paper: Paper) -> Study:
    study: Study = import_module(f"{__package__}.{paper.replace('-', '_')}").STUDY
    return study


def planned(experiment: Experiment, subject: Subject) -> Mapping[Any, Fit] | Result:
    """The experiment's fits, or the result that says why it cannot run."""
    try:
        return experiment.fits(subject)
    except NotRunError as reason:
        return Result(not_run=str(reason))


def evaluated(
    experiment: Experiment, subject: Subject, trained: Mapping[Any, Trained] | Result
) -> Result:
    if isinstance(trained, Result):
        return trained
    try:
        return experiment.evaluate(subject, trained)
    except NotRunError as reason:
        return Result(not_run=str(reason))
