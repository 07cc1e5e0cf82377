"""The issued forecast: the members, weighted and bounded by their errors at earlier origins."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..findings import Finding
from ..forecasters.registry import ISSUED
from ..record import Record

BOUNDS = ("displacement_mm", "lower_80_mm", "upper_80_mm", "lower_95_mm", "upper_95_mm")


@dataclass(frozen=True, eq=False)
class Issued:
    # `issued` and each member, as (periods, stations, horizon, BOUNDS). NaN where absent.
    forecasts: dict[str, Floats]
    # At the latest origin: station, model, horizon, weight.
    weights: pd.DataFrame
    findings: list[Finding]


def issue(record: Record, members: Mapping[str, Floats]) -> Issued:
    """Combine members' cumulative displacement, each (periods, stations, horizon)."""
    points = np.stack(list(members.values()), axis=-1)
    _, _, horizon, count = points.shape
    present = np.isfinite(points)
    squares = np.ones(points.shape[1:])
    cases = np.ones(points.shape[1:])
    forecasts = np.full((*points.shape[:3], count + 1, 5), np.nan)
    weights = np.zeros(points.shape[1:])
    for origin in np.flatnonzero(present.any(axis=(1, 2, 3))).tolist():
        history = record.at(origin)
        observed = np.full(len(record.stations), np.nan)
        observed[record.columns(history)] = history.displacement_mm[-1]
        for ahead in range(min(horizon, origin)):
            errors = points[origin - ahead - 1, :, ahead] - observed[:, None]
            squares[:, ahead] += np.nan_to_num(errors**2)
            cases[:, ahead] += np.isfinite(errors)
        spread = np.sqrt(squares / cases)
        weights = present[origin] / spread**4
        weights /= np.where(present[origin].any(-1), weights.sum(-1), np.nan)[..., None]
        point = (weights * np.nan_to_num(points[origin])).sum(-1, keepdims=True)
        spread = np.append(spread, (weights * spread).sum(-1, keepdims=True), -1)
        centre = np.append(points[origin], point, -1)
        forecasts[origin] = centre[..., None] + spread[..., None] * [0, -1.28, 1.28, -1.96, 1.96]
    index = pd.MultiIndex.from_product(
        [record.stations, range(1, horizon + 1), members], names=["station", "horizon", "model"]
    )
    table = pd.DataFrame({"weight": weights.ravel()}, index).dropna().reset_index()
    by_name = dict(zip([*members, ISSUED], np.moveaxis(forecasts, 3, 0), strict=True))
    return Issued(by_name, table[["station", "model", "horizon", "weight"]], [])
