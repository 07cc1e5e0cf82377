"""The one way to train, which refreshes and studies share."""

from collections.abc import Mapping, Sequence
from itertools import islice
from time import perf_counter

from prefect import get_run_logger, task

from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.gpu import has_gpu, run_together
from slopecast.storage.store.store import Outputs, Store
from slopecast.tasks.runtime.keys import result_key
from slopecast.tasks.runtime.progress import with_progress
from slopecast.tasks.runtime.stage import TASK_OPTIONS
from slopecast.tasks.runtime.training_pool import pack, pickup_deadline_s, train_on_pool
from slopecast.tasks.runtime.workers import in_worker

# Bounds a GPU's memory, and how much an interruption loses.
_FITS_PER_STACK = 32


def fit_key(fit: Fit) -> str:
    return result_key(f"fit-{fit.model.name}", fit.model.module, fit)


def train(store: Store, fits: Sequence[Fit]) -> list[Outputs]:
    """Each fit's `weights` and its training time in `seconds`. Stored fits are not repeated."""
    keys = [fit_key(fit) for fit in fits]
    missing = _missing(store, dict(zip(keys, fits, strict=True)))
    get_run_logger().info("Fits: %d reused, %d to train", len({*keys}) - len(missing), len(missing))

    if networks := {key: fit for key, fit in missing.items() if fit.model.entry.network}:
        if (deadline_s := pickup_deadline_s()) is not None:
            train_on_pool(store, pack(store, networks.values()), deadline_s)
        elif in_worker(has_gpu).result():
            pending = iter(networks.items())
            while stack := dict(islice(pending, _FITS_PER_STACK)):
                train_stack(store, stack)
    futures = [
        train_one.with_options(task_run_name=_title(fit)).submit(store, fit, key)
        for key, fit in _missing(store, missing).items()
    ]
    for future in with_progress(futures, len(futures), "Training"):
        future.wait()
    for future in futures:
        future.result()  # A failed task fails its flow only when its result is asked for.
    return [store.recall(key) or {} for key in keys]


@task(name="train", **TASK_OPTIONS)
def train_one(store: Store, fit: Fit, key: str) -> None:
    weights, seconds = in_worker(fit.timed, perf_counter).result()
    store.remember(key, {"weights": weights, "seconds": seconds})


@task(name="train-stack", task_run_name="train on the GPU", **TASK_OPTIONS)
def train_stack(store: Store, fits: Mapping[str, Fit]) -> None:
    trained, seconds = in_worker(run_together, list(fits.values()), perf_counter).result()
    for key, weights in zip(fits, trained, strict=True):
        store.remember(key, {"weights": weights, "seconds": seconds})


def _missing(store: Store, fits: Mapping[str, Fit]) -> dict[str, Fit]:
    return {key: fit for key, fit in fits.items() if not store.recall(key)}


def _title(fit: Fit) -> str:
    return f"train {fit.model.name} to {fit.history.dates[-1]}, seed {fit.seed}"
