"""The hydrological response model as a forecaster. It is fitted afresh at every origin."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Weights
from slopecast.models.forecasters.base import EXPLANATION_COLUMNS, Rule
from slopecast.models.record.history import History

from .slope import Slope

DEPARTURE = "recent departure"

_EXPLAINED_HORIZON = 6


class HydrologicalResponse(Rule):
    def increments_mm(self, history: History, horizon: int) -> Floats:
        slope = Slope.fit(history, horizon)
        return slope.increments_mm() if slope else np.full((len(history.stations), horizon), np.nan)

    def explain(self, weights: Weights, history: History) -> pd.DataFrame:
        """Parts that add up to the fitted movement of past periods, and to that forecast."""
        horizon = _EXPLAINED_HORIZON
        slope = Slope.fit(history, horizon)
        if slope is None:
            return super().explain(weights, history)
        parts = slope.contributions_mm()
        departure = np.full((len(slope.history) + horizon, len(history.stations)), np.nan)
        departure[-horizon:] = slope.increments_mm().T - sum(
            values[-horizon:] for values in parts.values()
        )
        parts[DEPARTURE] = departure
        dates = np.append(slope.history.dates, history.future_dates(horizon))
        index = pd.MultiIndex.from_product(
            [dates.astype("datetime64[us]"), history.stations, parts],
            names=EXPLANATION_COLUMNS[:3],
        )
        values = np.stack(list(parts.values()), axis=-1)
        values[:-horizon][~np.maximum.accumulate(np.isfinite(slope.history.increments_mm))] = np.nan
        return pd.DataFrame({"value": values.ravel(), "unit": "mm"}, index).dropna().reset_index()
