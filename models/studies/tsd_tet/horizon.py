"""Accuracy as the forecast lengthens from 12 to 24 months."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slopecast.models.studies.plan import Subject, TrainedFit
from slopecast.models.studies.result import Figure, Result, Table
from slopecast.models.studies.scoring import rmse_lines, score_table, verdict_table

from .long_forecasts import EXPLANATION, advantage_table, first_months, long_forecast_figure
from .split import PAPER_HORIZON, PROPOSED, FitLabel, ThreeWaySplit

_LENGTHS = 5


def evaluate(subject: Subject, fitted: Mapping[FitLabel, TrainedFit]) -> Result:
    """Scores over the first test months, and at each lead from every test origin."""
    split = ThreeWaySplit(subject)
    longest = split.longest_horizon
    lengths = np.unique(np.linspace(longest // 2, longest, _LENGTHS).round().astype(int)).tolist()
    # No forecast needs to run past the end of the record.
    plan = [
        (range(origin, origin + 1), min(longest, split.months - 1 - origin))
        for origin in split.test_origins
    ]
    forecasts = split.forecasts(fitted, plan)
    cases = pd.concat(first_months(forecasts, months).assign(months=months) for months in lengths)
    scored = score_table(cases, by=["forecast", "months"])
    by_lead = score_table(forecasts, by=["horizon"])
    notes = [EXPLANATION, split.description]
    if longest < PAPER_HORIZON:
        notes.append(
            f"Shortened: {split.months} months of record allow {lengths[0]} to {longest} months "
            f"ahead, in place of the paper's {PAPER_HORIZON // 2} to {PAPER_HORIZON}."
        )
    lead_panels = [
        rmse_lines(str(protocol).capitalize(), rows, "horizon", "Months ahead")
        for protocol, rows in by_lead.groupby("protocol", sort=False)
    ]
    lead_caption = (
        "True multi-step forecasts from every test origin, scored at each lead. "
        "The longest leads have the fewest cases."
    )
    return Result(
        scored,
        [
            verdict_table(scored, PROPOSED, by=["forecast", "months"]),
            advantage_table(scored, "months"),
            Table("leads", lead_caption, by_lead, shown=False),
            Table("forecasts", "Every test forecast.", forecasts, shown=False),
        ],
        [
            long_forecast_figure(
                scored, "months", "Months forecast", "RMSE over the first test months."
            ),
            Figure("leads", lead_caption, lead_panels),
        ],
        notes,
    )
