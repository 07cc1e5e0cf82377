"""Stages from the models' forecasts to the issued one, with its tables."""

from collections.abc import Mapping
from datetime import date

import pandas as pd

from slopecast.models.evaluation.backtest import explain, join_blocks
from slopecast.models.evaluation.scoring import FORECAST_COLUMNS, backtest_table, metrics_table
from slopecast.models.findings import findings_table
from slopecast.models.forecasters.base import EXPLANATION_COLUMNS
from slopecast.models.forecasters.registry import ISSUED, Model
from slopecast.models.record.record import Record
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.runtime.keys import code_digest
from slopecast.tasks.runtime.stage import stage
from slopecast.tasks.runtime.workers import in_worker

from .members import Block, Parts


@stage
def issue_forecast(
    store: Store, record: Record, members: dict[str, Parts], horizon: int
) -> dict[str, object]:
    """Combine the members into `issued` at every origin, and give every model its intervals."""
    from slopecast.models.issuing.issue import issue

    arrays = {
        name: join_blocks(record, horizon, [(span, store.get(ref)["mm"]) for span, ref in parts])
        for name, parts in members.items()
    }
    issued = issue(record, arrays)
    backtest = backtest_table(record, {ISSUED: issued.forecasts[ISSUED], **issued.forecasts})
    latest = backtest[backtest["origin"] == record.drivers["date"].max()]
    return {
        "backtest": backtest,
        "forecast": latest[FORECAST_COLUMNS],
        "weights": issued.weights,
        "findings": findings_table(issued.findings),
    }


@stage
def score(
    store: Store, backtests: list[Ref], first_origin: date | None, models: list[str] | None
) -> dict[str, object]:
    """Choose rows and score them. A model in several backtests is taken from the first."""
    backtest = store.get(backtests[0])
    for other in map(store.get, backtests[1:]):
        backtest = pd.concat([backtest, other[~other["model"].isin(backtest["model"])]])
    if first_origin:
        backtest = backtest[backtest["origin"] >= pd.Timestamp(first_origin)]
    if models:
        backtest = backtest[backtest["model"].isin(models)]
    return {"backtest": backtest, "metrics": metrics_table(backtest)}


def explain_models(store: Store, record: Record, served: Mapping[Model, list[Block]]) -> Outputs:
    latest = [
        (model, own[-1].weights[:1], code_digest(model.module))
        for model, own in served.items()
        if own
    ]
    return explain_forecast(store, record, latest)


@stage
def explain_forecast(
    store: Store, record: Record, latest: list[tuple[Model, list[Ref], str]]
) -> dict[str, object]:
    """Drivers' contributions and branch weights, from each model's newest fit."""
    running = {
        model.name: in_worker(explain, record, model, [store.get(ref) for ref in weights])
        for model, weights, _code in latest
    }
    tables = [future.result().assign(model=name) for name, future in running.items()]
    columns = ["model", *EXPLANATION_COLUMNS]
    told = [table[columns] for table in tables if len(table)]
    return {"explanations": pd.concat(told) if told else pd.DataFrame(columns=columns)}
