"""Stages from the aligned record to every model's forecasts at every origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from prefect.client.schemas.objects import State

from slopecast.models.evaluation.backtest import blocks, fits, forecast_block
from slopecast.models.forecasters.registry import Model
from slopecast.models.record.record import Record
from slopecast.storage.pretrained import folder_digest, weights_folder
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.keys import code_digest, result_key
from slopecast.tasks.runtime.stage import finished, run_tasks
from slopecast.tasks.runtime.workers import in_worker

from .train import train


@dataclass(frozen=True)
class Member:
    """A model that is ready to forecast from every origin."""

    model: Model
    # Each block of origins, and the weights that were fitted for it: one set for each seed.
    weights: list[tuple[range, list[Ref]]]
    # It changes with the model's code, its libraries and any pretrained weights.
    version: str


# A model's forecasts by block of origins, so that a new month recomputes only the last block.
BlockForecasts = list[tuple[range, Ref]]


def preload_models(site: Site) -> None:
    """Have the workers import the site's models in the background, which takes them seconds."""
    models = map(site.training.model, site.training.members)
    for model in sorted(models, key=lambda model: not model.entry.network):
        in_worker(model.preload)


def train_members(store: Store, site: Site, record: Record, names: Sequence[str]) -> list[Member]:
    """Make every fit of these models in one go, so that all cores stay busy."""
    plans = {
        model: {
            block: fits(record, model, block, site.horizon, site.training.seeds)
            for block in blocks(record, model)
        }
        for model in map(site.training.model, names)
    }
    needed = [fit for plan in plans.values() for block in plan for fit in plan[block]]
    trained = dict(zip(needed, train(store, needed), strict=True))
    return [
        _member(model, [(block, [trained[fit].weights for fit in plan[block]]) for block in plan])
        for model, plan in plans.items()
    ]


def forecast_members(
    store: Store, record: Record, members: Sequence[Member], horizon: int
) -> dict[str, BlockForecasts]:
    """Run each member from every origin. It is given only the record up to its block's end."""
    ends = {block[-1] for member in members for block, _ in member.weights}
    records = {end: record.until(end) for end in ends}
    # Each record is hashed once for all members.
    digests = {end: result_key("record", forecast_block.__module__, records[end]) for end in ends}

    def forecast(member: Member) -> State[BlockForecasts]:
        model, keys, running = member.model, {}, {}
        for block, refs in member.weights:
            inputs = [digests[block[-1]], model, member.version, block, refs, horizon]
            key = keys[block] = result_key(f"forecast-{model.name}", model.module, inputs)
            if not store.recall(key):
                arguments = records[block[-1]], model, list(map(store.get, refs)), block, horizon
                running[key] = in_worker(forecast_block, *arguments)
        for key, job in running.items():
            store.remember(key, {"forecasts": {"mm": job.result()}})
        stored = [(block, store.recall(key)["forecasts"]) for block, key in keys.items()]
        return finished(stored, reused=not running)

    names = [member.model.name for member in members]
    jobs = [(f"forecast {member.model.name}", partial(forecast, member)) for member in members]
    return dict(zip(names, run_tasks("Forecasting", jobs), strict=True))


def _member(model: Model, weights: list[tuple[range, list[Ref]]]) -> Member:
    version, options = code_digest(model.module), dict(model.options)
    if source := options.get("source"):  # Of pretrained weights, whose name says too little.
        folder = weights_folder(str(source))
        model = Model.of(model.name, **options | {"source": folder})
        version += folder_digest(folder)
    return Member(model, weights, version)
