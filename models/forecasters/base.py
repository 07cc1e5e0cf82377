"""The one interface that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import pandas as pd

from slopecast.models.arrays import Floats, Weights
from slopecast.models.record.history import History

# From a history and a horizon to cumulative displacement in mm, (stations, horizon). A station
# that the model cannot forecast is NaN. The history may hold stations or drivers that the fit did
# not see.
Predictor = Callable[[History, int], Floats]

EXPLANATION_COLUMNS = ["date", "station", "part", "value", "unit"]


class Forecaster(ABC):
    """A model's settings and arithmetic. What it learns lives in its weights, not in the object."""

    def fit(self, history: History, horizon: int, seed: int) -> Weights:
        """Learn to forecast `horizon` periods ahead. Empty weights mean too short a history."""
        return {}

    @abstractmethod
    def predictor(self, weights: Weights) -> Predictor:
        """Load weights once, to forecast from any number of origins."""

    def explain(self, weights: Weights, history: History) -> pd.DataFrame:
        """What the model attributes each period's movement to. Empty, unless it can say."""
        return pd.DataFrame(columns=EXPLANATION_COLUMNS)


class StatelessForecaster(Forecaster):
    """A forecaster with nothing to store: it works from the history at each origin."""

    @abstractmethod
    def increments_mm(self, history: History, horizon: int) -> Floats:
        """Movement in each period to come, (stations, horizon). NaN where it cannot forecast."""

    def predictor(self, weights: Weights) -> Predictor:
        return lambda history, horizon: history.extend(self.increments_mm(history, horizon))
