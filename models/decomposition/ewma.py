"""The first paper's decomposition. Each value depends on its own period and earlier ones only."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats

from .components import Components


def ewma_trend(series: Floats, span: float) -> Floats:
    """The exponentially weighted mean along the first axis, with a weight of 2 / (span + 1)."""
    smoothed = pd.DataFrame(series).ewm(span=max(span, 1), adjust=False).mean()
    return np.array(smoothed).reshape(series.shape)


def ewma(series: Floats, cycle: int) -> Components:
    """Split a series, (periods, ...), whose year has `cycle` periods.

    The trend has a span of half a cycle. What it leaves, lightly smoothed, is the periodic part.
    """
    trend = ewma_trend(series, cycle / 2)
    periodic = ewma_trend(series - trend, cycle / 6)
    return Components(trend, periodic, series - trend - periodic)
