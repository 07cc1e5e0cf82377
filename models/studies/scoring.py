"""Scores that both papers share.

A table of forecasts has a row for each case: protocol, model, seed, date, observed_mm, forecast_mm
and whatever else tells cases apart. A rule's seed is None. `observed_mm` is NaN without a reading.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr

from slopecast.models.arrays import Floats
from slopecast.models.evaluation.scoring import error_scores, observed_mm, skill
from slopecast.models.forecasters.base import Predictor
from slopecast.models.forecasters.registry import NAIVE_RULES, Model
from slopecast.models.record.history import History

from .plan import OPERATIONAL, PROTOCOLS, RETROSPECTIVE
from .result import Panel, Table, series_by

_LEAST_TEST_CASES = 5


def naive_predictors() -> dict[str, Predictor]:
    """Each naive rule by name, ready to forecast."""
    return {name: Model(name).build().predictor({}) for name in NAIVE_RULES}


def rolling_forecasts(
    predict: Predictor,
    history_at: Callable[[int], History],
    origins: Iterable[int],
    truth: History,
    horizon: int = 1,
) -> pd.DataFrame:
    """One station's forecasts from each origin, as far as `truth` goes. Origins index `truth`."""
    starts = np.fromiter(origins, dtype=np.int64)
    histories = [history_at(origin) for origin in starts.tolist()]
    paths = np.array([predict(history, horizon)[0] for history in histories])
    start_day = np.array([np.nanmax(history.reading_day[:, 0]) for history in histories])
    row, ahead = np.nonzero(starts[:, None] + np.arange(1, horizon + 1) < len(truth))
    targets = starts[row] + ahead + 1
    return pd.DataFrame(
        {
            "origin": truth.dates[starts[row]].astype("datetime64[us]"),
            "horizon": ahead + 1,
            "date": truth.dates[targets].astype("datetime64[us]"),
            "observed_mm": observed_mm(truth, start_day[row], targets, 0),
            "forecast_mm": paths[row, ahead],
        }
    )


def score_table(forecasts: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Scores for each protocol, model, seed and value of `by`.

    `skill` is 1 - RMSE / the RMSE of no change, where that rule is among the forecasts.
    """
    groups = ["protocol", *by]
    labels = [forecasts[name] for name in (*groups, "model", "seed")]
    table = error_scores(forecasts["observed_mm"], forecasts["forecast_mm"], labels)
    table = table.reset_index().astype({"seed": "Int64"})
    no_change = table["rmse_mm"].where(table["model"] == "no_change")
    reference = no_change.groupby([table[name] for name in groups], dropna=False).transform("first")
    return table.assign(skill=skill(table["rmse_mm"], reference))


def by_protocol(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of forecasts, with the retrospective rows first."""
    joined = pd.concat(tables, ignore_index=True).astype({"seed": "Int64"})
    return joined.sort_values("protocol", ascending=False, kind="stable", ignore_index=True)


def rmse_lines(title: str, scored: pd.DataFrame, x: str, x_label: str) -> Panel:
    """Each model's RMSE, as a mean over its seeds, against the column `x`. Rules are dashed."""
    means = scored.groupby(["model", x], sort=False, as_index=False)["rmse_mm"].mean()
    is_network = means["model"].isin(scored.dropna(subset="seed")["model"])
    lines = series_by(means[is_network], "model", x, "rmse_mm")
    rules = series_by(means[~is_network], "model", x, "rmse_mm", "reference")
    return Panel(title, "RMSE (mm)", lines + rules, x_label)


def verdict_table(scored: pd.DataFrame, model: str, by: Sequence[str] = ()) -> Table:
    """Whether `model` beats each rival, for each protocol and value of `by` in a score table.

    A network is compared seed by seed. The rules have no seed, and the best of them stands for all.
    """
    groups = ["protocol", *by]
    scored = scored.dropna(subset="rmse_mm")
    ours = scored.loc[scored["model"] == model, [*groups, "seed", "rmse_mm"]]
    networks = scored[scored["seed"].notna() & (scored["model"] != model)]
    rules = scored[scored["seed"].isna()].sort_values("rmse_mm").drop_duplicates(groups)
    pairs = pd.concat(
        ours.merge(rivals[[*on, "model", "rmse_mm"]], on=on, suffixes=("", "_rival"))
        for rivals, on in [(networks, [*groups, "seed"]), (rules, groups)]
    ).rename(columns={"model": "rival"})
    rows = (
        pairs.assign(wins=pairs["rmse_mm"] < pairs["rmse_mm_rival"])
        .groupby([*groups, "rival"], as_index=False)
        .agg(
            mean_rmse_mm=("rmse_mm", "mean"),
            std_rmse_mm=("rmse_mm", "std"),
            rival_rmse_mm=("rmse_mm_rival", "mean"),
            seeds=("wins", "size"),
            wins=("wins", "sum"),
        )
    )
    agreed = [rows["wins"] == rows["seeds"], rows["wins"] == 0]
    rows["verdict"] = np.select(agreed, ["better", "not better"], "open")
    caption = (
        f"{model} against each other network, seed by seed, and against the best naive rule. "
        "A verdict that changes with the seed is open."
    )
    return Table("verdicts", caption, rows)


def look_ahead_table(scored: pd.DataFrame) -> Table:
    """How much of each model's accuracy goes when it may not look ahead. Seeds are averaged.

    Both protocols should be scored on the same lead time, or the caption should say that not.
    """
    rmse = scored.pivot_table("rmse_mm", "model", "protocol", sort=False)
    rmse = rmse.reindex(columns=PROTOCOLS)
    rows = rmse.add_suffix("_rmse_mm").assign(
        hidden_share=1 - rmse[RETROSPECTIVE] / rmse[OPERATIONAL].where(rmse[OPERATIONAL] > 0)
    )
    caption = "Look-ahead: the share of the operational error that the paper's protocol hides."
    return Table("look_ahead", caption, rows.rename_axis(columns=None).reset_index())


def diebold_mariano(errors: Floats, rival_errors: Floats) -> tuple[float, float]:
    """The statistic on squared one-step errors, and its two-sided p-value.

    A negative statistic favours `errors`. With the small-sample correction of Harvey, Leybourne
    and Newbold, the one-step test is Student's t-test of the differences in loss. Both values are
    NaN with too few cases, or where those differences do not vary.
    """
    loss = errors**2 - rival_errors**2
    loss = loss[np.isfinite(loss)]
    if len(loss) < _LEAST_TEST_CASES or np.ptp(loss) == 0:
        return np.nan, np.nan
    statistic = loss.mean() / loss.std(ddof=1) * np.sqrt(len(loss))
    return float(statistic), float(2 * stdtr(len(loss) - 1, -abs(statistic)))


def significance_table(forecasts: pd.DataFrame, model: str) -> Table:
    """`model` against each other one, on operational one-step forecasts. Seeds are averaged."""
    real = forecasts[forecasts["protocol"] == OPERATIONAL]
    real = real.assign(error_mm=real["forecast_mm"] - real["observed_mm"])
    errors = real.groupby(["date", "model"])["error_mm"].mean().unstack()
    rows = [
        (
            model,
            rival,
            int(errors[[model, rival]].notna().all(axis=1).sum()),
            *diebold_mariano(errors[model].to_numpy(), errors[rival].to_numpy()),
        )
        for rival in real["model"].unique()
        if rival != model
    ]
    caption = (
        "Diebold-Mariano tests of one-step squared errors, on real readings under the operational "
        "protocol, with the small-sample correction. A negative statistic favours the model. "
        "The p-values are two-sided, and not adjusted for the number of rivals."
    )
    columns = ["model", "rival", "cases", "statistic", "p_value"]
    return Table("diebold_mariano", caption, pd.DataFrame(rows, columns=columns))
