"""Stages from the members' forecasts to the issued one, with its scores and explanations."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from slopecast.models.evaluation.backtest import explain, join_blocks
from slopecast.models.evaluation.scoring import FORECAST_COLUMNS, backtest_table, metrics_table
from slopecast.models.findings import Finding, findings_table
from slopecast.models.forecasters.base import EXPLANATION_COLUMNS
from slopecast.models.issuing.verification import verification_metrics, verification_table
from slopecast.models.record.record import Record
from slopecast.storage.store.store import Issue, Ref, Store
from slopecast.tasks.runtime.stage import FindingsRef, PublishedRef, stage
from slopecast.tasks.runtime.workers import in_worker

from .members import BlockForecasts, Member


@dataclass(frozen=True)
class Forecast:
    forecast: PublishedRef
    weights: PublishedRef
    # Every model's forecasts from every origin, with the columns of `backtest`.
    every_origin: Ref
    findings: FindingsRef


@dataclass(frozen=True)
class Scores:
    backtest: PublishedRef
    metrics: PublishedRef


@dataclass(frozen=True)
class Explanations:
    explanations: PublishedRef


@dataclass(frozen=True)
class Verification:
    verification: PublishedRef
    verification_metrics: PublishedRef
    findings: FindingsRef


@stage
def issue_forecast(
    store: Store, record: Record, members: dict[str, BlockForecasts], horizon: int
) -> Forecast:
    """Combine the members into `issued` at every origin, and give every model its intervals."""
    from slopecast.models.issuing.issue import issue

    arrays = {
        name: join_blocks(record, horizon, [(block, store.get(ref)["mm"]) for block, ref in blocks])
        for name, blocks in members.items()
    }
    issued = issue(record, arrays)
    backtest = backtest_table(record, issued.forecasts)
    latest = backtest[backtest["origin"] == record.drivers["date"].max()]
    return Forecast(
        forecast=store.put(latest[FORECAST_COLUMNS]),
        weights=store.put(issued.weights),
        every_origin=store.put(backtest),
        findings=store.put(findings_table(issued.findings)),
    )


@stage
def score(
    store: Store,
    backtests: list[Ref],
    first_origin: date | None = None,
    models: list[str] | None = None,
) -> Scores:
    """Choose rows and score them. A model in several backtests is taken from the first."""
    backtest = store.get(backtests[0])
    for other in map(store.get, backtests[1:]):
        backtest = pd.concat([backtest, other[~other["model"].isin(backtest["model"])]])
    if first_origin:
        backtest = backtest[backtest["origin"] >= pd.Timestamp(first_origin)]
    if models:
        backtest = backtest[backtest["model"].isin(models)]
    return Scores(
        backtest=store.put(backtest),
        metrics=store.put(metrics_table(backtest)),
    )


@stage
def explain_forecast(store: Store, record: Record, members: list[Member]) -> Explanations:
    """Drivers' contributions and branch weights, from the first seed of each newest fit."""
    running = {
        member.model.name: in_worker(explain, record, member.model, list(map(store.get, refs[:1])))
        for member in members
        for _, refs in member.weights[-1:]
    }
    explained = [job.result().assign(model=name) for name, job in running.items()]
    columns = ["model", *EXPLANATION_COLUMNS]
    parts = [table[columns] for table in explained if len(table)] or [pd.DataFrame(columns=columns)]
    return Explanations(store.put(pd.concat(parts)))


@stage
def verify(store: Store, record: Record, forecast: Ref, issues: list[Issue]) -> Verification:
    """Each issued forecast beside its outcome. `forecast`, the newest, only gives the columns."""
    never = pd.Series(dtype="datetime64[us, UTC]")
    forecasts = [store.get(forecast)[:0].assign(issued_at=never, revision=0)]
    findings = []
    for issue in issues:
        if store.has(issue.forecast):
            rows = store.get(issue.forecast)
            forecasts.append(rows.assign(issued_at=issue.issued_at, revision=issue.revision))
        else:
            message = (
                f"The forecast issued for {issue.origin} cannot be verified: its file, "
                f"objects/{issue.forecast}, is damaged or was deleted. Restore it from a backup."
            )
            findings.append(Finding("forecast", "lost forecast", "warning", message))
    issued = pd.concat(forecasts, ignore_index=True).astype({"issued_at": never.dtype})
    table = verification_table(record, issued)
    return Verification(
        verification=store.put(table),
        verification_metrics=store.put(verification_metrics(table)),
        findings=store.put(findings_table(findings)),
    )
