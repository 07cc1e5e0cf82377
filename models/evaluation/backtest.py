"""The one engine that forecasts from rolling origins. The live forecast is its last origin."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Weights
from slopecast.models.forecasters.base import EXPLANATION_COLUMNS
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.registry import Model
from slopecast.models.record.periods import Step, shifted
from slopecast.models.record.record import Record

# The first origin has two readings behind it.
FIRST_ORIGIN = 1
_PERIODS_BEFORE_FIRST_FIT: dict[Step, int] = {"month": 18, "week": 36, "day": 60}


def blocks(record: Record, model: Model) -> list[range]:
    """Runs of origins that share one fit, made at the first of them.

    Blocks start with the last period that closes before each 1 January, so a new month leaves
    the earlier ones as they are. A trained model also starts one when the history first suffices.
    """
    first = _PERIODS_BEFORE_FIRST_FIT[record.step] - 1 if model.entry.trained else FIRST_ORIGIN
    years = record.dates.astype("datetime64[Y]")
    ends_year = shifted(record.dates, 1, record.step).astype("datetime64[Y]") > years
    starts = [first, *(start for start in np.flatnonzero(ends_year).tolist() if start > first)]
    return [range(*span) for span in pairwise([*starts, len(record)]) if span[0] < span[1]]


def fits(
    record: Record, model: Model, block: range, horizon: int, seeds: Sequence[int]
) -> list[Fit]:
    """The fits that a block of origins needs: none, one, or for a network one for each seed."""
    if not model.entry.trained:
        return []
    history = record.at(block.start)
    return [Fit(model, history, horizon, seed) for seed in (seeds if model.entry.network else [0])]


def forecast_block(
    record: Record, model: Model, weights: Sequence[Weights], block: range, horizon: int
) -> Floats:
    """Displacement in mm, (origins, stations, horizon), averaged over the seeds' weights.

    NaN where a station had not begun or had stopped, or the model had nothing to learn from.
    """
    forecaster = model.build()
    usable = filter(None, weights) if model.entry.trained else [{}]
    predictors = list(map(forecaster.predictor, usable))
    forecasts = np.full((len(block), len(record.stations), horizon), np.nan)
    for row, origin in enumerate(block):
        if predictors and record.reporting[origin].any():
            history = record.at(origin)
            paths = [predict(history, horizon) for predict in predictors]
            forecasts[row, record.columns(history)] = np.mean(paths, axis=0)
    forecasts[~record.reporting[block]] = np.nan
    return forecasts


def explain(record: Record, model: Model, weights: Sequence[Weights]) -> pd.DataFrame:
    """What the model, with the first of these weights, attributes the movement to."""
    learnt = weights[0] if weights else {}
    if model.entry.trained and not learnt:
        return pd.DataFrame(columns=EXPLANATION_COLUMNS)
    return model.build().explain(learnt, record.at(-1))


def join_blocks(record: Record, horizon: int, parts: Sequence[tuple[range, Floats]]) -> Floats:
    """One array, (periods, stations, horizon), from blocks made on `record.until` their ends."""
    forecasts = np.full((len(record), len(record.stations), horizon), np.nan)
    for block, values in parts:
        forecasts[block.start : block.stop, record.begun(block[-1])] = values
    return forecasts
