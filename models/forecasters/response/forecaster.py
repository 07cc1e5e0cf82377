"""The hydrological response model as a forecaster. It is fitted afresh at every origin."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Weights
from slopecast.models.forecasters.base import EXPLANATION_COLUMNS, StatelessForecaster
from slopecast.models.record.history import History

from .slope_response import SlopeResponse

DEPARTURE = "recent departure"

_EXPLAINED_HORIZON = 6


class HydrologicalResponse(StatelessForecaster):
    """Creep, and movement that rain and water levels drive once they pass a threshold."""

    def increments_mm(self, history: History, horizon: int) -> Floats:
        response = SlopeResponse.fit(history, horizon)
        return (
            response.increments_mm()
            if response
            else np.full((len(history.stations), horizon), np.nan)
        )

    def explain(self, weights: Weights, history: History) -> pd.DataFrame:
        """Parts that add up to the fitted movement of past periods, and to that forecast."""
        horizon = _EXPLAINED_HORIZON
        response = SlopeResponse.fit(history, horizon)
        if response is None:
            return super().explain(weights, history)
        parts = response.contributions_mm()
        departure = np.full((len(response.history) + horizon, len(history.stations)), np.nan)
        departure[-horizon:] = response.increments_mm().T - sum(
            values[-horizon:] for values in parts.values()
        )
        parts[DEPARTURE] = departure
        dates = np.append(response.history.dates, history.future_dates(horizon))
        index = pd.MultiIndex.from_product(
            [dates.astype("datetime64[us]"), history.stations, parts],
            names=EXPLANATION_COLUMNS[:3],
        )
        values = np.stack(list(parts.values()), axis=-1)
        values[:-horizon][~np.maximum.accumulate(np.isfinite(response.history.increments_mm))] = (
            np.nan
        )
        return pd.DataFrame({"value": values.ravel(), "unit": "mm"}, index).dropna().reset_index()
