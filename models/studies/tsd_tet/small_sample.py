"""Accuracy over 12 months as the training set shrinks. Validation and test stay the same."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slopecast.models.evaluation.backtest import Fit
from slopecast.models.studies.plan import Subject, Trained
from slopecast.models.studies.result import Result
from slopecast.models.studies.scoring import score_table

from .reach import EXPLANATION, advantage_table, first_months, reach_figure
from .setting import LEAST_SAMPLES, Label, Setting

_PAPER_MONTHS = 12
_PAPER_SAMPLES = 50
_SIZES = 3


def fits(subject: Subject) -> dict[Label, Fit]:
    setting = Setting(subject)
    # The whole training set is asked for as 0, which is the fit that other experiments use.
    return setting.fits([*_sample_counts(setting)[:-1], 0])


def evaluate(subject: Subject, trained: Mapping[Label, Trained]) -> Result:
    setting = Setting(subject)
    counts, months = _sample_counts(setting), min(_PAPER_MONTHS, setting.longest_horizon)
    plan = [(setting.test_origins[:months], 1), (setting.test_origins[:1], months)]
    cases = []
    for count in counts:
        own = {
            label: each
            for label, each in trained.items()
            if (label.samples or setting.samples) == count
        }
        cases.append(first_months(setting.forecasts(own, plan), months).assign(samples=count))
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
    figure = reach_figure(scored, "samples", "Training samples", "RMSE by size of training set.")
    return Result(scored, [advantage_table(scored, "samples")], [figure], notes)


def _sample_counts(setting: Setting) -> list[int]:
    has_room = setting.samples >= 1.2 * _PAPER_SAMPLES
    least = _PAPER_SAMPLES if has_room else max(setting.samples // 3, LEAST_SAMPLES)
    return sorted({round(count) for count in np.linspace(least, setting.samples, _SIZES).tolist()})
