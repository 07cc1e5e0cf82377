"""The one scorer: which forecasts can be scored, and what each score means."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Integers
from slopecast.models.record.history import History
from slopecast.models.record.periods import shifted
from slopecast.models.record.record import Record

QUANTITIES = ["displacement_mm", "lower_80_mm", "upper_80_mm", "lower_95_mm", "upper_95_mm"]
FORECAST_COLUMNS = ["station", "model", "origin", "horizon", "date", *QUANTITIES]


def observed_mm(
    truth: History, start_day: Floats, period: Integers, station: Integers | int
) -> Floats:
    """The readings that forecasts are scored against. The three arrays broadcast together.

    `start_day` is the `day_number` of the reading that a forecast started from, which may lie
    well before its origin. `period` is its target, and `station` a column of `truth`. The result
    is NaN where the target has no reading, lies outside `truth`, or is parted from the start by an
    instrument's offset: the movement across one is unknown.
    """
    last_offset_day = np.maximum.accumulate(
        np.where(truth.after_offset, truth.reading_day, -np.inf)
    )
    target = period.clip(0, len(truth) - 1), station
    comparable = (period == target[0]) & (last_offset_day[target] <= start_day)
    return np.where(comparable, truth.displacement_mm[target], np.nan)


def recorded_mm(record: Record, start_day: Floats, period: Integers, station: Integers) -> Floats:
    """`observed_mm` as the record is judged now. `station` counts in `record.stations`."""
    if not len(record) or not (truth := record.at(-1)).stations:
        return np.full(len(period), np.nan)
    column = pd.Index(truth.stations).get_indexer(record.stations)[station]
    return np.where(column >= 0, observed_mm(truth, start_day, period, column), np.nan)


def backtest_table(record: Record, forecasts: Mapping[str, Floats]) -> pd.DataFrame:
    """A row for each forecast in arrays of (periods, stations, horizon, `QUANTITIES`).

    `observed_mm` is the reading as it is judged now, and `origin_mm` the last one accepted then.
    """
    stacked = np.stack(list(forecasts.values())).transpose(2, 0, 1, 3, 4)
    station, model, origin, ahead = cases = np.nonzero(np.isfinite(stacked[..., 0]))
    origins = record.dates[origin]
    start_day = record.last_reading_day[origin, station]
    table = {
        "station": pd.array(record.stations, dtype="str")[station],
        "model": pd.array(list(forecasts), dtype="str")[model],
        "origin": origins.astype("datetime64[us]"),
        "horizon": ahead + 1,
        "date": shifted(origins, ahead + 1, record.step).astype("datetime64[us]"),
        **dict(zip(QUANTITIES, stacked[cases].T, strict=True)),
        "observed_mm": recorded_mm(record, start_day, origin + ahead + 1, station),
        "origin_mm": forecasts["no_change"][origin, station, 0, 0],
    }
    return pd.DataFrame(table)


def error_scores(observed: pd.Series, forecast: pd.Series, by: Sequence[pd.Series]) -> pd.DataFrame:
    """`cases`, `rmse_mm`, `mae_mm` and `r2` of each group, over the cases that have both values.

    R² is 1 - the mean squared error / the variance of the observations, NaN if they do not vary.
    """
    error = forecast - observed
    terms = {
        "squared": error**2,
        "absolute": error.abs(),
        "observed": observed.where(error.notna()),
    }
    groups = pd.DataFrame(terms).groupby(list(by), sort=False, dropna=False)
    means, variance = groups.mean(), groups["observed"].var(ddof=0)
    scores = {
        "cases": groups["squared"].count(),
        "rmse_mm": means["squared"] ** 0.5,
        "mae_mm": means["absolute"],
        "r2": 1 - means["squared"] / variance.where(variance > 1e-12),
    }
    return pd.DataFrame(scores)


def skill(rmse_mm: pd.Series, no_change_rmse_mm: pd.Series) -> pd.Series:
    """1 - RMSE / the RMSE of no change. NaN where no change made no error."""
    return 1 - rmse_mm / no_change_rmse_mm.where(no_change_rmse_mm > 0)


def metrics_table(
    backtest: pd.DataFrame, by: Sequence[str] = ("station", "model", "horizon")
) -> pd.DataFrame:
    """The scores and interval coverage of the backtest's rows that have an `observed_mm`."""
    cases = backtest.dropna(subset="observed_mm")
    observed, keys = cases["observed_mm"], [cases[name] for name in by]
    scores = error_scores(observed, cases["displacement_mm"], keys)
    no_change = error_scores(observed, cases["origin_mm"], keys)
    scores["skill"] = skill(scores["rmse_mm"], no_change["rmse_mm"])
    for percent in 80, 95:
        inside = observed.between(cases[f"lower_{percent}_mm"], cases[f"upper_{percent}_mm"])
        scores[f"coverage_{percent}"] = inside.groupby(keys, sort=False).mean()
    return scores.reset_index()
