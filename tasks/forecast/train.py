"""The one way to train, which refreshes and studies share."""

from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from time import perf_counter

from prefect.client.schemas.objects import State

from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.gpu import GpuError, has_gpu, run_on_gpu
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.keys import result_key
from slopecast.tasks.runtime.progress import run_logger
from slopecast.tasks.runtime.stage import finished, run_task, run_tasks
from slopecast.tasks.runtime.training_pool import pickup_deadline_s, store_batch, train_on_pool
from slopecast.tasks.runtime.workers import in_worker, new_pool

# Bounds a GPU's memory, and how much an interruption loses.
_FITS_PER_STACK = 32


@dataclass(frozen=True)
class StoredFit:
    weights: Ref
    # How long it took to train.
    seconds: Ref


def fit_key(fit: Fit) -> str:
    """The key under which a fit is stored. It is the same on every machine."""
    return result_key(f"fit-{fit.model.name}", fit.model.module, fit)


def train(store: Store, fits: Sequence[Fit]) -> list[StoredFit]:
    """Make the fits that the store lacks, and return all of them in order.

    Networks go to the training pool in a deployed run, or else to a GPU if there is one here.
    Whatever is still missing after that is trained on the CPU.
    """
    keys = list(map(fit_key, fits))
    missing = _missing(store, dict(zip(keys, fits, strict=True)))
    run_logger().info("Fits: %d reused, %d to train", len({*keys}) - len(missing), len(missing))

    if networks := {key: fit for key, fit in missing.items() if fit.model.entry.network}:
        if (deadline_s := pickup_deadline_s()) is not None:
            train_on_pool(store, store_batch(store, networks.values()), deadline_s)
        else:
            _train_on_gpu(store, networks)
    jobs = [
        (
            f"train {fit.model.name} to {fit.history.dates[-1]}, seed {fit.seed}",
            partial(_train_one, store, fit, key),
        )
        for key, fit in _missing(store, missing).items()
    ]
    run_tasks("Training", jobs)
    return [StoredFit(**store.recall(key)) for key in keys]


def _train_on_gpu(store: Store, fits: Mapping[str, Fit]) -> None:
    """Train as many as a GPU will. One process uses the card, and frees it by ending."""
    try:
        if in_worker(has_gpu).result():
            pending = iter(fits.items())
            with new_pool(1) as process:
                while stack := dict(islice(pending, _FITS_PER_STACK)):
                    run_task("train-stack on the GPU", partial(_train_stack, store, stack, process))
    except (GpuError, BrokenExecutor) as error:
        run_logger().warning("The GPU cannot be used, so training continues on the CPU. %s", error)


def _train_stack(store: Store, fits: Mapping[str, Fit], process: Executor) -> State[None]:
    trained = process.submit(run_on_gpu, list(fits.values()), perf_counter).result()
    for key, (weights, seconds) in zip(fits, trained, strict=True):
        store.remember(key, {"weights": weights, "seconds": seconds})
    return finished(None)


def _train_one(store: Store, fit: Fit, key: str) -> State[object]:
    weights, seconds = in_worker(fit.timed, perf_counter).result()
    return finished(store.remember(key, {"weights": weights, "seconds": seconds}))


def _missing(store: Store, fits: Mapping[str, Fit]) -> dict[str, Fit]:
    return {key: fit for key, fit in fits.items() if not store.recall(key)}
