"""[seeds], [origins] and [uncertainty]: how far a result depends on chance."""

import numpy as np
import pandas as pd

from slopecast.models.evaluation.backtest import Fit
from slopecast.models.studies.plan import Subject
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table
from slopecast.models.studies.scoring import score_table, significance_table

from .runs import PROPOSED, SEEDS, TITLES, Run, Runs, all_forecasts, fits

FRACTIONS = (0.6, 0.65, 0.7, 0.75, 0.8)
_METRICS = ["rmse_mm", "mae_mm", "r2"]
_NORMAL_95 = 1.96


def seeds_fits(subject: Subject) -> dict[Run, Fit]:
    return fits(subject, (PROPOSED, "tcn"), SEEDS)


def seeds(subject: Subject, trained: Runs) -> Result:
    forecasts = all_forecasts(subject, trained)
    scored = score_table(forecasts)
    networks = scored.dropna(subset="seed")
    paired = networks.pivot_table("rmse_mm", ["protocol", "seed"], "model", sort=False)
    paired = paired.add_suffix("_rmse_mm").assign(difference_mm=paired[PROPOSED] - paired["tcn"])
    paired = paired.rename_axis(columns=None).reset_index()
    notes = [
        f"Under the {protocol} protocol, the proposed model beats the TCN for "
        f"{(rows['difference_mm'] < 0).sum()} of {len(rows)} seeds."
        for protocol, rows in paired.groupby("protocol", sort=False)
    ]
    tables = [
        Table("summary", "Mean and standard deviation over the seeds.", _summary(scored)),
        Table("paired", "The proposed model against the TCN, seed by seed.", paired),
        significance_table(forecasts, PROPOSED),
    ]
    panels = []
    for protocol, rows in networks.groupby("protocol", sort=False):
        bars = [
            Series(model, [str(seed) for seed in own["seed"]], own["rmse_mm"].to_numpy(), "bars")
            for model, own in rows.groupby("model", sort=False)
        ]
        panels.append(Panel(TITLES[protocol], "RMSE (mm)", bars, "Seed"))
    return Result(scored, tables, [Figure("rmse", "Error by seed.", panels, 2)], notes)


def origins_fits(subject: Subject) -> dict[Run, Fit]:
    return fits(subject, fractions=FRACTIONS)


def origins(subject: Subject, trained: Runs) -> Result:
    scored = score_table(all_forecasts(subject, trained), by=["training_fraction"])
    panels = []
    for protocol, rows in scored.groupby("protocol", sort=False):
        lines = [
            Series(
                model,
                100 * own["training_fraction"].to_numpy(),
                own["rmse_mm"].to_numpy(),
                "line" if model == PROPOSED else "reference",
            )
            for model, own in rows.groupby("model", sort=False)
        ]
        panels.append(Panel(TITLES[protocol], "RMSE (mm)", lines, "Training share (%)"))
    return Result(
        scored,
        [Table("summary", "Mean and standard deviation over the origins.", _summary(scored))],
        [Figure("rmse", "Error by the length of the training period.", panels, 2)],
        ["Each fit is tested on all that follows it, so the test periods overlap."],
    )


def _summary(scored: pd.DataFrame) -> pd.DataFrame:
    summary = scored.groupby(["protocol", "model"], sort=False)[_METRICS].agg(["mean", "std"])
    summary.columns = [f"{statistic}_{metric}" for metric, statistic in summary.columns]
    return summary.reset_index()


def uncertainty_fits(subject: Subject) -> dict[Run, Fit]:
    return fits(subject, seeds=SEEDS)


def uncertainty(subject: Subject, trained: Runs) -> Result:
    forecasts = all_forecasts(subject, trained)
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
        f"The {row.protocol} 95% interval holds {row.coverage:.0%} of {row.cases} cases."
        for row in coverage[coverage["interval"] == "percentiles"].itertuples()
    ]
    caption = (
        "The 95% interval of the five seeds: between their 2.5th and 97.5th percentiles, as in "
        "the paper, or 1.96 standard deviations either side. Coverage should be 0.95."
    )
    return Result(
        score_table(pd.concat([ensemble, forecasts[~proposed]], ignore_index=True)),
        [Table("coverage", caption, coverage), Table("band", "Each interval.", band, shown=False)],
        [Figure("band", "The seed ensemble and its interval.", panels, 2)],
        notes,
    )


def ensemble_band(forecasts: pd.DataFrame) -> pd.DataFrame:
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
            rows.append((protocol, name, len(cases), *spread, held.mean()))
    columns = ["protocol", "interval", "cases", "mean_std_mm", "mean_width_mm", "coverage"]
    return pd.DataFrame(rows, columns=columns)
