"""One response for a whole slope, fitted to its stations together and scaled to each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.models.forecasters.tracking import Departures, corrected_increments_mm
from slopecast.models.record.history import History

from .features import features
from .fit import ResponseParameters, fit_response, softplus
from .outlook import DriverOutlook

CREEP = "creep"

_LEAST_INCREMENTS = 7
_LONGEST_FIT_YEARS = 10
_SCALE_HALF_LIFE_YEARS = 2.0
_DEPARTURES = [Departures(surge=0.5, sensitivity=0.15, creep=0.15)]


@dataclass(frozen=True, eq=False)
class SlopeResponse:
    """A fitted response, and all that it needs to forecast."""

    # The periods that were fitted.
    history: History
    # The drivers as they were, and as they usually go on.
    usual: DriverOutlook
    # The part of the movement that each feature belongs to, and its values in the usual outlook.
    parts: list[str]
    features: Floats
    parameters: ResponseParameters
    # Each station's movement for one unit of the response. It carries the direction.
    scales_mm: Floats

    @classmethod
    def fit(cls, history: History, horizon: int) -> Self | None:
        """Fit the last ten years. None if they are too few, or hold neither a driver nor a year.

        The stations are pooled into one velocity: in each period, the sum of the known increments,
        each counted downslope, over the sum of those stations' mean sizes. A station's scale is its
        recent movement over the recent pooled velocity, drawn towards its mean size.
        """
        year = history.periods_per_year
        if len(history) > _LONGEST_FIT_YEARS * year:
            history = history[-_LONGEST_FIT_YEARS * year :]
        known = np.isfinite(history.increments_mm)
        if known.any(axis=1).sum() < _LEAST_INCREMENTS:
            return None
        usual = DriverOutlook.usual(history, horizon)
        parts, values = features(history, usual)
        if not parts:
            return None

        increments = np.nan_to_num(history.increments_mm)
        directions = np.where(increments.sum(axis=0) < 0, -1, 1)
        sizes = np.abs(increments).sum(axis=0) / np.maximum(known.sum(axis=0), 1) + 1e-9
        pooled = increments @ directions / np.where(known.any(axis=1), known @ sizes, np.nan)
        parameters = fit_response(values[:, 0, : len(history)].T, pooled, year)

        recency = 0.5 ** (np.arange(len(history))[::-1] / (_SCALE_HALF_LIFE_YEARS * year))
        recent_pooled = np.maximum(recency * np.nan_to_num(pooled) @ known, 0)
        scales = (recency @ increments + directions * sizes) / (recent_pooled + 1)
        return cls(history, usual, parts, values, parameters, scales)

    def increments_mm(self, outlook: DriverOutlook | None = None) -> Floats:
        """Movement to come, (stations, horizon), under an outlook or else the usual one.

        It is corrected by how each station has lately departed from the fit.
        """
        values = features(self.history, outlook)[1] if outlook else self.features
        expected = self._velocity(np.tensordot(self.parameters.weights, values, 1))
        return corrected_increments_mm(
            self.history, np.outer(expected, self.scales_mm), _DEPARTURES
        )

    def contributions_mm(self) -> dict[str, Floats]:
        """The expected movement by part, (periods + horizon, stations).

        The parts that push share what they add, in proportion to their push. The rest is creep.
        """
        names = list(dict.fromkeys(self.parts))
        belongs = np.equal.outer(names, self.parts)
        loads = np.tensordot(belongs * self.parameters.weights, self.features, 1)
        pushes = np.maximum(loads, 0)
        velocity = self._velocity(loads.sum(axis=0))
        added = velocity - self._velocity((loads - pushes).sum(axis=0))
        shares = self.usual.weights @ pushes
        by_part = dict(zip(names, added * shares / (shares.sum(axis=0) + 1e-12), strict=True))
        by_part = {CREEP: velocity - sum(by_part.values())} | by_part
        return {name: np.outer(values, self.scales_mm) for name, values in by_part.items()}

    def _velocity(self, load: Floats) -> Floats:
        """From Σ weight × feature, (paths, all periods), to one velocity for each period."""
        fitted = self.parameters
        # Averaging roots keeps one extreme year, where the fit is least sure, from deciding.
        forced = (self.usual.weights @ np.sqrt(softplus(load - fitted.threshold))) ** 2
        sensitivity = np.pad(fitted.sensitivity, (0, self.usual.horizon), mode="edge")
        return np.asarray(sensitivity * (fitted.creep + forced))
