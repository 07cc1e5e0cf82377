"""Accuracy over 12 months as the training set shrinks. Validation and test stay the same."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slopecast.models.forecasters.fit import Fit
from slopecast.models.studies.plan import Subject, TrainedFit
from slopecast.models.studies.result import Result
from slopecast.models.studies.scoring import score_table, verdict_table

from .long_forecasts import EXPLANATION, advantage_table, first_months, long_forecast_figure
from .split import LEAST_SAMPLES, PROPOSED, FitLabel, ThreeWaySplit

_PAPER_MONTHS = 12
_PAPER_SAMPLES = 50
_SIZES = 3


def fits(subject: Subject) -> dict[FitLabel, Fit]:
    """Every network on up to three sizes of training set."""
    split = ThreeWaySplit(subject)
    # The whole training set is asked for as 0, which is the fit that other experiments use.
    return split.fits([*_sample_counts(split)[:-1], 0])


def evaluate(subject: Subject, fitted: Mapping[FitLabel, TrainedFit]) -> Result:
    """Scores over the first test months, for each size of training set."""
    split = ThreeWaySplit(subject)
    counts, months = _sample_counts(split), min(_PAPER_MONTHS, split.longest_horizon)
    plan = [(split.test_origins[:months], 1), (split.test_origins[:1], months)]
    cases = []
    for count in counts:
        of_size = {
            label: trained
            for label, trained in fitted.items()
            if (label.samples or split.samples) == count
        }
        cases.append(first_months(split.forecasts(of_size, plan), months).assign(samples=count))
    scored = score_table(pd.concat(cases), by=["forecast", "samples"])
    notes = [
        f"Each network learns from the latest {', '.join(map(str, counts))} training samples, and "
        f"is scored on the first {months} test months.",
        EXPLANATION,
    ]
    if counts[0] < _PAPER_SAMPLES or months < _PAPER_MONTHS:
        notes.append(
            f"Shortened for this record: the paper forecasts {_PAPER_MONTHS} months, and shrinks "
            f"its training set to {_PAPER_SAMPLES} samples."
        )
    figure = long_forecast_figure(
        scored, "samples", "Training samples", "RMSE by size of training set."
    )
    verdicts = verdict_table(scored, PROPOSED, by=["forecast", "samples"])
    return Result(scored, [verdicts, advantage_table(scored, "samples")], [figure], notes)


def _sample_counts(split: ThreeWaySplit) -> list[int]:
    has_room = split.samples >= 1.2 * _PAPER_SAMPLES
    least = _PAPER_SAMPLES if has_room else max(split.samples // 3, LEAST_SAMPLES)
    return sorted({round(count) for count in np.linspace(least, split.samples, _SIZES).tolist()})
