"""Stages from the aligned record to every model's forecasts at every origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prefect import task
from prefect.client.schemas.objects import State

from slopecast.models.evaluation.backtest import blocks, fits, forecast_block
from slopecast.models.forecasters.registry import Model
from slopecast.models.record.record import Record
from slopecast.storage.site.file import Training
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.keys import code_digest, result_key
from slopecast.tasks.runtime.progress import with_progress
from slopecast.tasks.runtime.stage import TASK_OPTIONS, finished
from slopecast.tasks.runtime.workers import in_worker

from .train import train


@dataclass(frozen=True)
class Block:
    """A run of origins, and the weights that serve it: one for each seed."""

    origins: range
    weights: list[Ref]


# A model's forecasts, in the pieces that are reused from month to month.
Parts = list[tuple[range, Ref]]


def load_models(training: Training) -> None:
    """Have the workers import the models in the background, which takes them seconds."""
    models = map(training.model, training.members)
    for model in sorted(models, key=lambda model: not model.entry.network):
        in_worker(model.preload)


def train_models(
    store: Store, record: Record, models: Sequence[Model], horizon: int, seeds: Sequence[int]
) -> dict[Model, list[Block]]:
    """Every fit of every model, trained in one go."""
    plan = [
        (model, origins, fits(record, model, origins, horizon, seeds))
        for model in models
        for origins in blocks(record, model)
    ]
    trained = iter(train(store, [fit for *_, needed in plan for fit in needed]))
    served: dict[Model, list[Block]] = {model: [] for model in models}
    for model, origins, needed in plan:
        served[model].append(Block(origins, [next(trained)["weights"] for _ in needed]))
    return served


def forecast_models(
    store: Store, record: Record, served: Mapping[Model, list[Block]], horizon: int
) -> dict[str, Parts]:
    """Run each model from every origin. It is given only the record up to its block's end."""
    ends = {block.origins[-1] for own in served.values() for block in own}
    known = _Known({end: record.until(end) for end in ends})
    futures = {
        model.name: _forecast.with_options(task_run_name=f"forecast {model.name}").submit(
            store, known, model, own, horizon
        )
        for model, own in served.items()
    }
    waited = with_progress(futures.items(), len(futures), "Forecasting")
    results = {}
    for name, future in waited:
        future.wait()
        results[name] = future.state.result()
    return results


class _Known:
    """The record at each block's end, hashed once for all models."""

    def __init__(self, records: dict[int, Record]) -> None:
        self.records = records
        self.keys = {end: result_key("record", Record.__module__, records[end]) for end in records}


@task(name="forecast", **TASK_OPTIONS)
def _forecast(
    store: Store, known: _Known, model: Model, served: list[Block], horizon: int
) -> State[Parts]:
    keys, running = [], {}
    for block in served:
        end = block.origins[-1]
        inputs = [code_digest(forecast_block.__module__), known.keys[end], model, block, horizon]
        key = result_key(f"forecast-{model.name}", model.module, inputs)
        keys.append((key, store.recall(key)))
        if keys[-1][1] is None:
            weights = [store.get(ref) for ref in block.weights]
            running[key] = in_worker(
                forecast_block, known.records[end], model, weights, block.origins, horizon
            )
    outputs = [
        stored or store.remember(key, {"forecasts": {"mm": running[key].result()}})
        for key, stored in keys
    ]
    parts = [(block.origins, own["forecasts"]) for block, own in zip(served, outputs, strict=True)]
    return finished(parts, reused=not running)
