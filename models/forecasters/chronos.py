"""Chronos-2, a pretrained general-purpose forecaster. It needs the `chronos` extra."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from slopecast.models.arrays import Floats
from slopecast.models.record.drivers import DRIVER_BY_COLUMN
from slopecast.models.record.history import History

from .base import StatelessForecaster
from .registry import CHRONOS_MODEL

_LONGEST_CONTEXT = 1024


@dataclass(frozen=True)
class Chronos(StatelessForecaster):
    """The median of each increment, zero-shot, with the drivers' past as covariates."""

    # A name on the Hugging Face hub, or a folder.
    source: str = CHRONOS_MODEL

    def increments_mm(self, history: History, horizon: int) -> Floats:
        recent = slice(-_LONGEST_CONTEXT, None)
        drivers = {
            name: np.array(history.drivers[name][recent])
            for name in DRIVER_BY_COLUMN
            if name in history.drivers
        }
        series = history.increments_mm[recent].T
        inputs = [{"target": increments, "past_covariates": drivers} for increments in series]
        # Loading and batching draw random numbers, though the forecast uses none.
        with torch.random.fork_rng(devices=[]):
            medians, _ = _pipeline(self.source).predict_quantiles(inputs, horizon, [0.5])
        increments = np.array([median[0, :, 0].numpy() for median in medians], dtype=np.float64)
        return np.where(np.isfinite(series).any(axis=1, keepdims=True), increments, np.nan)


@cache
def _pipeline(source: str) -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained(source, device_map="cpu")
