"""How movement follows a driver, lag by lag. These describe the record, and use no model."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats

_EVENT_QUANTILE = 0.8
_LEAST_PAIRS = 3


def lagged_response(driver: Floats, increments_mm: Floats, longest_lag: int) -> pd.DataFrame:
    """A row for each lag, in periods, from two series of (periods,).

    `response_mm` is the mean increment that long after the driver's highest fifth of periods, and
    `usual_mm` the mean of all increments.
    """
    causes, increments = pd.Series(driver), pd.Series(increments_mm)
    is_event = causes > causes.quantile(_EVENT_QUANTILE)
    rows = []
    for lag in range(longest_lag + 1):
        later = increments.shift(-lag)
        pairs = pd.concat([causes, later], axis=1)
        correlation = pairs.corr(min_periods=_LEAST_PAIRS).iat[0, 1]
        rows.append((lag, correlation, later[is_event].count(), later[is_event].mean()))
    table = pd.DataFrame(rows, columns=["lag", "correlation", "events", "response_mm"])
    return table.assign(usual_mm=increments.mean())


def strongest_response(response: pd.DataFrame) -> dict[str, float]:
    """The lag with most movement, and the run of lags around it with over half of its excess."""
    direction = np.copysign(1.0, response["usual_mm"].iat[0])
    excess = direction * (response["response_mm"] - response["usual_mm"])
    if not (excess > 0).any():
        return {}
    peak = excess.idxmax()
    weak_so_far = (~(excess > excess[peak] / 2)).cumsum()
    window = response["lag"][(weak_so_far == weak_so_far[peak]) & (excess > excess[peak] / 2)]
    return {
        "strongest_lag": response["lag"][peak],
        "response_mm": response["response_mm"][peak],
        "usual_mm": response["usual_mm"][peak],
        "window_from": window.min(),
        "window_to": window.max(),
    }


def best_correlation(response: pd.DataFrame) -> dict[str, float]:
    """The lag of a `lagged_response` with the strongest correlation, of either sign."""
    strength = response["correlation"].abs()
    if strength.isna().all():
        return {}
    best = strength.idxmax()
    return {"best_lag": response["lag"][best], "correlation": response["correlation"][best]}
