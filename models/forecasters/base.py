"""The one interface that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import pandas as pd

from slopecast.models.arrays import Floats, Weights
from slopecast.models.record.history import History

# From a history and a horizon to cumulative displacement, (stations, horizon). A station that the
# model cannot forecast is NaN. The history may hold stations or drivers that the fit did not see.
Predictor = Callable[[History, int], Floats]

EXPLANATION_COLUMNS = ["date", "station", "part", "value", "unit"]


class Forecaster(ABC):
    """A model's settings and arithmetic. What it learns lives in its weights, not in the object."""

    def fit(self, history: History, horizon: int, seed: int) -> Weights:
        """Learn from a history. Empty weights mean that it held too little to learn from."""
        return {}

    @abstractmethod
    def predictor(self, weights: Weights) -> Predictor:
        """Load weights once, to forecast from any number of origins."""

    def explain(self, weights: Weights, history: History) -> pd.DataFrame:
        """What the model attributes each period's movement to, for models that can say."""
        return pd.DataFrame(columns=EXPLANATION_COLUMNS)


class Rule(Forecaster):
    """A forecaster with nothing to store: it works from the history at each origin."""

    @abstractmethod
    def increments_mm(self, history: History, horizon: int) -> Floats:
        """Movement in each period to come, (stations, horizon)."""

    def predictor(self, weights: Weights) -> Predictor:
        return lambda history, horizon: history.extend(self.increments_mm(history, horizon))
