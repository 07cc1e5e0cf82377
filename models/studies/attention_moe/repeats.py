"""[seeds], [origins] and [uncertainty]: how far a result depends on chance."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from slopecast.models.studies.plan import SEEDS, Subject
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table, series_by
from slopecast.models.studies.scoring import (
    rmse_lines,
    score_table,
    significance_table,
    verdict_table,
)

from .fits import PROPOSED, TITLES, TrainedFits, all_forecasts

FRACTIONS = (0.6, 0.65, 0.7, 0.75, 0.8)
_METRICS = ["rmse_mm", "mae_mm", "r2"]
_NORMAL_95 = 1.96
# What each interval would cover if the observation were drawn like one more seed. Five values are
# too few for either to reach 95%. The first is from their ranks, and the second from Student's t.
_PERFECT_COVERAGE = {
    "percentiles": 0.95 * (len(SEEDS) - 1) / (len(SEEDS) + 1),
    "normal": 2 * stdtr(len(SEEDS) - 1, _NORMAL_95 / np.sqrt(1 + 1 / len(SEEDS))) - 1,
}


def seeds(subject: Subject, fitted: TrainedFits) -> Result:
    """The proposed model and the TCN, seed by seed."""
    forecasts = all_forecasts(subject, fitted)
    scored = score_table(forecasts)
    networks = scored.dropna(subset="seed")
    paired = networks.pivot_table("rmse_mm", ["protocol", "seed"], "model", sort=False)
    paired = paired.add_suffix("_rmse_mm").assign(difference_mm=paired[PROPOSED] - paired["tcn"])
    paired = paired.rename_axis(columns=None).reset_index()
    tables = [
        Table("summary", "Mean and standard deviation over the seeds.", _summary(scored)),
        Table("paired", "The proposed model against the TCN, seed by seed.", paired),
        verdict_table(scored, PROPOSED),
        significance_table(forecasts, PROPOSED),
    ]
    panels = [
        Panel(
            TITLES[protocol],
            "RMSE (mm)",
            series_by(rows, "model", "seed", "rmse_mm", "bars"),
            "Seed",
        )
        for protocol, rows in networks.astype({"seed": "str"}).groupby("protocol", sort=False)
    ]
    return Result(scored, tables, [Figure("rmse", "Error by seed.", panels)])


def origins(subject: Subject, fitted: TrainedFits) -> Result:
    """The error as the training period grows."""
    scored = score_table(all_forecasts(subject, fitted), by=["training_fraction"])
    shares = scored.assign(percent=100 * scored["training_fraction"])
    panels = [
        rmse_lines(TITLES[protocol], rows, "percent", "Training share (%)")
        for protocol, rows in shares.groupby("protocol", sort=False)
    ]
    return Result(
        scored,
        [Table("summary", "Mean and standard deviation over the origins.", _summary(scored))],
        [Figure("rmse", "Error by the length of the training period.", panels)],
        ["Each fit is tested on all that follows it, so the test periods overlap."],
    )


def _summary(scored: pd.DataFrame) -> pd.DataFrame:
    summary = scored.groupby(["protocol", "model"], sort=False)[_METRICS].agg(["mean", "std"])
    summary.columns = [f"{statistic}_{metric}" for metric, statistic in summary.columns]
    return summary.reset_index()


def uncertainty(subject: Subject, fitted: TrainedFits) -> Result:
    """The seeds' mean forecast, and how many cases their spread covers."""
    forecasts = all_forecasts(subject, fitted)
    proposed = forecasts["model"] == PROPOSED
    band = ensemble_band(forecasts[proposed])
    ensemble = band.assign(model="seed_ensemble", seed=pd.NA)
    coverage = coverage_table(band)
    panels = []
    for protocol, rows in band.groupby("protocol", sort=False):
        dates, observed, mean, lower, upper = (
            rows[name].to_numpy()
            for name in ("date", "observed_mm", "forecast_mm", "lower_mm", "upper_mm")
        )
        series = [
            Series("95% of the seeds", dates, lower, "band", upper),
            Series("mean of the seeds", dates, mean),
            Series("measured", dates, observed, "observed"),
        ]
        panels.append(Panel(TITLES[protocol], "Displacement (mm)", series))
    notes = [
        f"The {row.protocol} 95% interval holds {row.coverage:.0%} of {row.cases} cases, where "
        f"that of a perfect ensemble would hold about {row.perfect_coverage:.0%}."
        for row in coverage[coverage["interval"] == "percentiles"].itertuples()
    ]
    caption = (
        "The 95% interval of the five seeds: between their 2.5th and 97.5th percentiles, as in "
        "the paper, or 1.96 standard deviations either side. The paper offers it as a sign of "
        "uncertainty, not as a calibrated interval. Its width is on a monthly scale, so it does "
        "not compare with the weekly, retrospective one."
    )
    return Result(
        score_table(pd.concat([ensemble, forecasts[~proposed]], ignore_index=True)),
        [Table("coverage", caption, coverage), Table("band", "Each interval.", band, shown=False)],
        [Figure("band", "The seed ensemble and its interval.", panels)],
        notes,
    )


def ensemble_band(forecasts: pd.DataFrame) -> pd.DataFrame:
    """For each protocol and date: the seeds' mean, standard deviation and 95% range, in mm."""
    cases = forecasts.groupby(["protocol", "date"], sort=False)
    seeds = cases["forecast_mm"]
    columns = {
        "observed_mm": cases["observed_mm"].first(),
        "forecast_mm": seeds.mean(),
        "std_mm": seeds.std(),
        "lower_mm": seeds.quantile(0.025),
        "upper_mm": seeds.quantile(0.975),
    }
    return pd.DataFrame(columns).reset_index()


def coverage_table(band: pd.DataFrame) -> pd.DataFrame:
    """The mean width of an `ensemble_band`, and the share of the observations inside it."""
    rows = []
    for protocol, cases in band.dropna().groupby("protocol", sort=False):
        mean, margin = cases["forecast_mm"], _NORMAL_95 * cases["std_mm"]
        intervals = {
            "percentiles": (cases["lower_mm"], cases["upper_mm"]),
            "normal": (mean - margin, mean + margin),
        }
        for name, (lower, upper) in intervals.items():
            held = cases["observed_mm"].between(lower, upper)
            spread = cases["std_mm"].mean(), np.mean(upper - lower)
            rows.append((protocol, name, len(cases), *spread, held.mean(), _PERFECT_COVERAGE[name]))
    columns = ["protocol", "interval", "cases", "mean_std_mm", "mean_width_mm", "coverage"]
    return pd.DataFrame(rows, columns=[*columns, "perfect_coverage"])
