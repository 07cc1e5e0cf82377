"""One month ahead: TET's scores for each part and subset, and its sum against the rivals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slopecast.models.decomposition.components import Components
from slopecast.models.decomposition.factors import parts_of
from slopecast.models.evaluation.scoring import error_scores
from slopecast.models.forecasters.tsd_tet import TsdTet, history_signals, usable_samples
from slopecast.models.studies.plan import (
    OPERATIONAL,
    PROTOCOLS,
    SEEDS,
    Protocol,
    Subject,
    TrainedFit,
)
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table, series_by
from slopecast.models.studies.scoring import (
    look_ahead_table,
    score_table,
    significance_table,
    verdict_table,
)

from .split import PROPOSED, RIVALS, FitLabel, ThreeWaySplit

_PARTS = [*Components._fields, "cumulative"]


def evaluate(subject: Subject, fitted: Mapping[FitLabel, TrainedFit]) -> Result:
    """One-step scores of every model on the test months, and of TET part by part."""
    split = ThreeWaySplit(subject)
    forecasts = split.forecasts(fitted, [(split.test_origins, 1)])
    scored = score_table(forecasts)
    parts = pd.concat(
        _part_forecasts(split, label.protocol, trained).assign(seed=label.seed)
        for label, trained in fitted.items()
        if label.network == "tet"
    ).reset_index(drop=True)
    caption = (
        "TET by part and subset, against the parts of the whole record, as means over the seeds. "
        "Operationally a part's forecast starts from its one-sided value, so its error includes "
        "the later revision."
    )
    return Result(
        scored,
        [
            verdict_table(scored, PROPOSED),
            look_ahead_table(scored),
            significance_table(forecasts, PROPOSED),
            Table("parts", caption, _part_scores(parts)),
            Table("part_forecasts", "TET's forecasts of each part.", parts, shown=False),
            Table("forecasts", "Every test forecast.", forecasts, shown=False),
        ],
        [_test_figure(forecasts), _parts_figure(split, parts)],
        [
            f"Every figure here is a run of one-step forecasts. {split.description}",
            _summary(scored),
        ],
    )


def _part_forecasts(split: ThreeWaySplit, protocol: Protocol, trained: TrainedFit) -> pd.DataFrame:
    model = trained.fit.model.build()
    assert isinstance(model, TsdTet)
    predict, whole = model.parts_predictor(trained.weights), split.whole
    truth = np.column_stack(parts_of(whole.precomputed))
    rows = []
    for origin in usable_samples(whole)[0].tolist():
        history = split.history(protocol, origin)
        if not history.stations or np.isnan(whole.displacement_mm[origin + 1, 0]):
            continue
        now = np.column_stack(parts_of(history_signals(history, last=1)))[-1]
        # Each history is anchored at its own last reading. The trend takes up the difference.
        now[0] += truth[origin].sum() - now.sum()
        change = np.ravel(predict(history, 1))
        reading, before = whole.displacement_mm[origin + 1, 0], history.last_reading_mm[0]
        observed, start = [*truth[origin + 1], reading], np.append(now, before)
        starts = [split.validation_start, split.test_start]
        subset = ["training", "validation", "test"][np.searchsorted(starts, origin + 1, "right")]
        rows += [
            (protocol, subset, whole.dates[origin + 1], *values)
            for values in zip(
                _PARTS, observed, start + np.append(change, change.sum()), start, strict=True
            )
        ]
    columns = ["protocol", "subset", "date", "part", "observed_mm", "forecast_mm", "no_change_mm"]
    return pd.DataFrame(rows, columns=columns)


def _part_scores(parts: pd.DataFrame) -> pd.DataFrame:
    labels = [parts[name] for name in ("protocol", "subset", "part", "seed")]
    scores = error_scores(parts["observed_mm"], parts["forecast_mm"], labels)
    no_change = error_scores(parts["observed_mm"], parts["no_change_mm"], labels)
    by_seed = scores.join(no_change[["rmse_mm", "r2"]].add_prefix("no_change_"))
    groups = by_seed.groupby(["protocol", "subset", "part"], sort=False)
    means = groups.mean().astype({"cases": int})
    return means.assign(least_r2=groups["r2"].min(), most_r2=groups["r2"].max()).reset_index()


def _summary(scored: pd.DataFrame) -> str:
    rmse = scored.groupby(["protocol", "model"])["rmse_mm"].mean()
    if rmse.isna().any():
        return "The test months hold no reading that can be scored."
    rules = rmse[OPERATIONAL].drop([f"tsd_{network}" for network in RIVALS])
    retrospective, operational = (rmse[protocol, PROPOSED] for protocol in PROTOCOLS)
    return (
        f"TET's mean test RMSE is {retrospective:.2f} mm under the paper's protocol, and "
        f"{operational:.2f} mm without look-ahead. The best naive rule, {rules.idxmin()}, "
        f"has {rules.min():.2f} mm."
    )


def _test_figure(forecasts: pd.DataFrame) -> Figure:
    first_seed = forecasts["seed"].isin(SEEDS[:1])
    shown = forecasts[first_seed | (forecasts["model"] == "last_increment")]
    panels = [
        Panel(
            str(protocol).capitalize(),
            "Displacement (mm)",
            [
                Series("reading", rows["date"], rows["observed_mm"], "observed"),
                *series_by(rows, "model", "date", "forecast_mm"),
            ],
        )
        for protocol, rows in shown.groupby("protocol", sort=False)
    ]
    return Figure("test", "One-step forecasts of the test months, with the first seed.", panels)


def _parts_figure(split: ThreeWaySplit, parts: pd.DataFrame) -> Figure:
    dates = split.whole.dates
    starts = {"validation starts": split.validation_start, "test starts": split.test_start}
    panels = []
    for part, rows in parts[parts["seed"] == SEEDS[0]].groupby("part", sort=False):
        span = [rows["observed_mm"].min(), rows["observed_mm"].max()]
        series = [Series("whole record", rows["date"], rows["observed_mm"], "observed")]
        for protocol, cases in rows.groupby("protocol", sort=False):
            forecast = cases.set_index("date")["forecast_mm"].reindex(dates)
            series.append(Series(str(protocol), dates, forecast))
        series += [Series(name, dates[[at, at]], span, "reference") for name, at in starts.items()]
        panels.append(Panel(str(part).capitalize(), "mm", series))
    return Figure(
        "parts", "TET's one-step forecasts of each part and their sum, with the first seed.", panels
    )
