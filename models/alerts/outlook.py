"""What the issued forecast adds to the alerts. It never lowers a level."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from slopecast.models.arrays import Floats
from slopecast.models.record.periods import Step, period_days

from .levels import RAISED, THRESHOLD_COLUMNS
from .reasons import figure
from .table import least_agreeing, with_standing_levels
from .thresholds import CREEP, LEAST_WATCH

CHANCE_COLUMNS = [f"{level}_probability" for level in RAISED]

_BOUNDS = ["lower_95_mm", "lower_80_mm", "displacement_mm", "upper_80_mm", "upper_95_mm"]
_SCORES = ndtri([0.025, 0.1, 0.5, 0.9, 0.975])
# How many times further than the 95% bound, from the forecast, a reading must lie to warn.
_FAR_BEYOND = 3.0


def enrich(alerts: pd.DataFrame, forecasts: pd.DataFrame, step: Step) -> pd.DataFrame:
    """Add `beyond_forecast_mm` and the chance of passing each threshold within the horizon.

    `forecasts` holds one model's backtest: a row for each station, origin and horizon.
    """
    forecasts = forecasts.dropna(subset=_BOUNDS).astype({"station": "str"})
    forecasts = forecasts.astype(dict.fromkeys(["origin", "date"], "datetime64[us]"))
    chances = _chances(alerts, forecasts, step)
    table = _beyond_forecast(alerts, forecasts, step)
    return table.merge(chances, on=["station", "date"], how="left")


def _beyond_forecast(alerts: pd.DataFrame, forecasts: pd.DataFrame, step: Step) -> pd.DataFrame:
    """Raise the periods that moved faster than their 95% range, by more than the noise."""
    keys = ["station", "date"]
    expected = alerts[keys].merge(forecasts[forecasts["horizon"] == 1], on=keys, how="left")
    moved_mm = alerts.groupby("station")["displacement_mm"].diff()
    direction = np.sign(moved_mm)
    bound_mm = expected["upper_95_mm"].where(direction >= 0, expected["lower_95_mm"])
    comparable = ~alerts["after_offset"] & (alerts["reading_time"] > expected["origin"])
    beyond_mm = (direction * (alerts["displacement_mm"] - bound_mm)).clip(lower=0).where(comparable)
    allowed_mm = (bound_mm - expected["displacement_mm"]).abs()

    days = period_days(alerts["date"].to_numpy(), step)
    is_real = np.minimum(moved_mm.abs(), beyond_mm + allowed_mm) > alerts["noise_mm"]
    beyond = (beyond_mm > 0) & is_real & (moved_mm.abs() >= LEAST_WATCH * days)
    far = beyond & (beyond_mm > np.maximum((_FAR_BEYOND - 1) * allowed_mm, alerts["noise_mm"]))
    agreed = far & (far.groupby(alerts["date"]).transform("sum") >= least_agreeing(alerts))
    to_watch = beyond & (alerts["level"] == "normal")
    to_warning = agreed & (alerts["level"] == "watch") & (moved_mm.abs() >= CREEP * days)

    table = alerts.assign(beyond_forecast_mm=beyond_mm)
    for row in table.index[beyond]:
        note = f"{figure(beyond_mm[row])} mm beyond the 95% range that was forecast"
        if to_watch[row]:
            reason = f"Moved {figure(abs(moved_mm[row]))} mm in the {step}, ending {note}."
        else:
            also = ", and other stations are far beyond theirs too" if agreed[row] else ""
            reason = f"{table.loc[row, 'reason']} It is {note}{also}."
        table.loc[row, "reason"] = reason
    table.loc[to_watch, ["level", "rule"]] = "watch", "forecast"
    table.loc[to_warning, ["level", "rule"]] = "warning", "forecast"
    table.loc[to_watch | to_warning, "level_time"] = table["reading_time"]
    return with_standing_levels(table)


def _chances(alerts: pd.DataFrame, forecasts: pd.DataFrame, step: Step) -> pd.DataFrame:
    """The chance that the likeliest period passes each threshold: a lower bound for any period."""
    start = alerts[["station", "date", "displacement_mm", "noise_mm", *THRESHOLD_COLUMNS]].rename(
        columns={"date": "origin", "displacement_mm": "start_mm"}
    )
    paths = forecasts.merge(start, on=["station", "origin"])
    paths = paths.sort_values(["station", "origin", "horizon"], ignore_index=True)
    origins = [paths["station"], paths["origin"]]
    centre = paths["displacement_mm"]
    moved_mm = centre - centre.groupby(origins).shift().fillna(paths["start_mm"])
    # A period's own spread is what it adds to the variance, and at least that of the first.
    variance = paths[_BOUNDS].sub(centre, axis=0) ** 2
    added = np.fmax(variance.groupby(origins).diff(), variance.groupby(origins).transform("first"))
    quantiles_mm = moved_mm.to_numpy()[:, None] + np.sign(_SCORES) * np.sqrt(added.to_numpy())
    quantiles_mm = np.sort(quantiles_mm, axis=1)

    days = period_days(paths["date"].to_numpy(), step)
    for chance, threshold in zip(CHANCE_COLUMNS, THRESHOLD_COLUMNS, strict=True):
        limit_mm = np.maximum(paths[threshold] * days, paths["noise_mm"]).to_numpy()
        paths[chance] = 1 - _below(quantiles_mm, limit_mm) + _below(quantiles_mm, -limit_mm)
    chances = paths.groupby(["station", "origin"], as_index=False)[CHANCE_COLUMNS].max()
    return chances.rename(columns={"origin": "date"})


def _below(quantiles: Floats, values: Floats) -> Floats:
    """The probability below each value, linear in normal scores between and beyond quantiles."""
    rows = np.arange(len(values))
    upper = (quantiles < values[:, None]).sum(axis=1).clip(1, len(_SCORES) - 1)
    low, high = quantiles[rows, upper - 1], quantiles[rows, upper]
    share = (values - low) / np.maximum(high - low, 1e-9)
    return np.asarray(ndtr(_SCORES[upper - 1] + share * np.diff(_SCORES)[upper - 1]))
