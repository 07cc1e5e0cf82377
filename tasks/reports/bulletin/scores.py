"""How each station's forecasts have fared, and so how far the next can be trusted."""

from typing import Any

import pandas as pd

from slopecast.models.evaluation.scoring import metrics_table
from slopecast.models.forecasters.registry import ISSUED
from slopecast.tasks.reports.published import Published
from slopecast.tasks.reports.wording import Table, day, millimetres, number, percent, table

_ISSUES_SHOWN = 6
# A record's first forecasts had little to learn from, and say little about the next.
_SCORED = pd.DateOffset(years=3)
_LEAST_CASES = 10
# An 80% range that holds less often than this misleads.
_LEAST_COVERAGE = 0.65
_LEAST_SKILL = 0.05


def station_scores(published: Published, station: str) -> dict[str, Any]:
    """The station's backtest, its issued forecasts and its models' weights, as text."""
    scores = _backtest_scores(published.rows("backtest", station=station))
    return {
        "trust": trust(scores),
        "skill": _skill(scores),
        "verification": _verification(published.rows("verification", station=station)),
        "weights": _weights(published.rows("weights", station=station)),
    }


def trust(scores: pd.DataFrame) -> dict[str, Any]:
    """A verdict on the nearest and the farthest horizon, which the overview shows."""
    if scores.empty or scores["cases"].min() < _LEAST_CASES:
        return {"verdict": "Too few cases to tell", "details": [], "doubtful": True}
    ends = scores.iloc[sorted({0, len(scores) - 1})]
    misleads, is_useless = ends["coverage_80"] < _LEAST_COVERAGE, ends["skill"] < _LEAST_SKILL
    faults = [
        near if faulty.iloc[0] else far
        for faulty, near, far in [
            (misleads, "ranges held badly", "far range held badly"),
            (is_useless, "no skill", "no skill far ahead"),
        ]
        if faulty.any()
    ]
    details = [
        f"{name} {' and '.join(map(percent, ends[column]))}"
        for name, column in [("in range", "coverage_80"), ("skill", "skill")]
    ]
    verdict = "; ".join(faults).capitalize() or "Has held"
    return {"verdict": verdict, "details": details, "doubtful": bool(faults)}


def _backtest_scores(cases: pd.DataFrame) -> pd.DataFrame:
    if cases.empty:
        return pd.DataFrame()
    metrics = metrics_table(cases[cases["origin"] > cases["origin"].max() - _SCORED])
    issued, naive = (metrics[metrics["model"] == model] for model in (ISSUED, "no_change"))
    return issued.merge(naive, on="horizon", suffixes=("", "_naive")).sort_values("horizon")


def _skill(scores: pd.DataFrame) -> Table:
    head = ["Periods ahead", "Cases", "RMSE (mm)", "No change (mm)", "Skill", "In 80% range"]
    rows = [
        (
            row.horizon,
            row.cases,
            number(row.rmse_mm),
            number(row.rmse_mm_naive),
            percent(row.skill),
            percent(row.coverage_80),
        )
        for row in scores.itertuples()
    ]
    return table(head, rows)


def _verification(issued: pd.DataFrame) -> Table:
    """The forecasts that were really issued, one period ahead, against what then happened."""
    head = ["For", "Issued", "Observed (mm)", "Error (mm)", "No change's error (mm)"]
    if issued.empty:
        return table(head, [])
    cases = issued[issued["horizon"] == 1].dropna(subset="observed_mm")
    rows = [
        (
            day(row.date),
            day(row.issued_at) + (f" (revision {row.revision})" if row.revision > 1 else ""),
            f"{row.observed_mm:,.1f}",
            millimetres(row.displacement_mm - row.observed_mm),
            millimetres(row.no_change_mm - row.observed_mm),
        )
        for row in cases.sort_values(["date", "revision"]).tail(_ISSUES_SHOWN).itertuples()
    ]
    return table(head, rows)


def _weights(weights: pd.DataFrame) -> str:
    if weights.empty:
        return ""
    shares = weights.groupby("model")["weight"].mean().sort_values(ascending=False)
    return ", ".join(f"{model} {percent(share)}" for model, share in shares.items() if share > 0.01)
