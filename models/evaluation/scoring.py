"""Forecast arrays as tables, and their scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.record.periods import shifted
from slopecast.models.record.record import Record

QUANTITIES = ["displacement_mm", "lower_80_mm", "upper_80_mm", "lower_95_mm", "upper_95_mm"]
FORECAST_COLUMNS = ["station", "model", "origin", "horizon", "date", *QUANTITIES]


def backtest_table(record: Record, forecasts: Mapping[str, Floats]) -> pd.DataFrame:
    """A row for each forecast in arrays of (periods, stations, horizon, `QUANTITIES`).

    `observed_mm` is the reading as it is judged now, and `origin_mm` the last one accepted then.
    """
    stacked = np.stack(list(forecasts.values())).transpose(2, 0, 1, 3, 4)
    station, model, origin, ahead = cases = np.nonzero(np.isfinite(stacked[..., 0]))
    observed = np.full((len(record) + stacked.shape[3], len(record.stations)), np.nan)
    if len(record):
        history = record.at(-1)
        observed[: len(record), record.columns(history)] = history.displacement_mm
    origins = record.dates[origin]
    table = {
        "station": pd.array(record.stations, dtype="str")[station],
        "model": pd.array(list(forecasts), dtype="str")[model],
        "origin": origins.astype("datetime64[us]"),
        "horizon": ahead + 1,
        "date": shifted(origins, ahead + 1, record.step).astype("datetime64[us]"),
        **dict(zip(QUANTITIES, stacked[cases].T, strict=True)),
        "observed_mm": observed[origin + ahead + 1, station],
        "origin_mm": forecasts["no_change"][origin, station, 0, 0],
    }
    return pd.DataFrame(table)


def metrics_table(backtest: pd.DataFrame) -> pd.DataFrame:
    """Scores on the rows that have a reading. Skill is 1 - RMSE / RMSE of no change on those."""
    cases = backtest.dropna(subset="observed_mm")
    observed = cases["observed_mm"]
    error = cases["displacement_mm"] - observed
    keys = [cases["station"], cases["model"], cases["horizon"]]
    terms = pd.DataFrame(
        {
            "squared": error**2,
            "absolute": error.abs(),
            "spread": (observed - observed.groupby(keys).transform("mean")) ** 2,
            "no_change": (cases["origin_mm"] - observed) ** 2,
            "inside_80": observed.between(cases["lower_80_mm"], cases["upper_80_mm"]),
            "inside_95": observed.between(cases["lower_95_mm"], cases["upper_95_mm"]),
        }
    ).groupby(keys, sort=False)
    means = terms.mean()
    scores = {
        "cases": terms.size(),
        "rmse_mm": means["squared"] ** 0.5,
        "mae_mm": means["absolute"],
        "r2": 1 - means["squared"] / means["spread"].replace(0, np.nan),
        "skill": 1 - (means["squared"] / means["no_change"].replace(0, np.nan)) ** 0.5,
        "coverage_80": means["inside_80"],
        "coverage_95": means["inside_95"],
    }
    return pd.DataFrame(scores).reset_index()
