"""ARIMA on each station's displacement, with the order chosen by AICc at each refit."""

import warnings
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.signal import lfilter

from slopecast.models.arrays import Floats, Weights
from slopecast.models.record.history import History

from .base import Forecaster, Predictor

_ORDERS = list(product(range(3), range(2)))
_LEAST_INCREMENTS = 10
_LONGEST_FIT = 520


class Arima(Forecaster):
    """ARIMA(p, 1, q) with drift, for p up to 2 and q up to 1."""

    def fit(self, history: History, horizon: int, seed: int) -> Weights:
        weights: Weights = {}
        for station, increments in zip(history.stations, history.increments_mm.T, strict=True):
            known = increments[np.isfinite(increments)][-_LONGEST_FIT:]
            if len(known) >= _LEAST_INCREMENTS:
                weights |= {f"{station}/{name}": value for name, value in _best_fit(known).items()}
        return weights

    def predictor(self, weights: Weights) -> Predictor:
        def predict(history: History, horizon: int) -> Floats:
            future = np.full((len(history.stations), horizon), np.nan)
            for row, station in enumerate(history.stations):
                if f"{station}/drift" in weights:
                    fitted = [weights[f"{station}/{name}"] for name in ("drift", "ar", "ma")]
                    future[row] = _continue(history.increments_mm[:, row], horizon, fitted)
            return history.extend(future)

        return predict


def _best_fit(increments: Floats) -> Weights:
    # Most months forecast from stored weights, and need not wait for this import.
    from statsmodels.tsa.arima.model import ARIMA

    spread = increments.std()
    if spread < 1e-9:
        return {"drift": increments[:1], "ar": np.ones(1), "ma": np.ones(1)}
    fits = []
    with warnings.catch_warnings():
        # An order that converges badly loses on AICc.
        warnings.simplefilter("ignore")
        for ar, ma in _ORDERS:
            model = ARIMA(increments / spread, order=(ar, 0, ma), trend="c", concentrate_scale=True)
            try:
                fits.append(model.fit(cov_type="none"))
            except np.linalg.LinAlgError:
                continue
    best = min(fits, key=lambda fit: np.nan_to_num(fit.aicc, nan=np.inf))
    return {"drift": best.params[:1] * spread, "ar": best.polynomial_ar, "ma": best.polynomial_ma}


def _continue(increments: Floats, horizon: int, fitted: Sequence[Floats]) -> Floats:
    """Recover the shocks, then run the process on with none: far cheaper than a Kalman pass."""
    drift, ar, ma = fitted
    shocks = lfilter(ar, ma, np.nan_to_num(increments - drift))
    return np.asarray(lfilter(ma, ar, np.append(shocks, np.zeros(horizon)))[-horizon:] + drift)
