"""The one training task, which refreshes and studies share."""

from collections.abc import Sequence
from time import perf_counter

from prefect import get_run_logger, task
from prefect.futures import as_completed

from ..models.backtest import Fit
from ..storage.store import Outputs, Store
from .keys import result_key
from .progress import with_progress
from .stage import TASK_OPTIONS
from .training_pool import pack, pickup_deadline_s, train_on_pool
from .workers import in_worker


def fit_key(fit: Fit) -> str:
    return result_key(f"fit-{fit.model.name}", fit.model.module, fit)


@task(name="train", **TASK_OPTIONS)
def train_one(store: Store, fit: Fit, key: str) -> Outputs:
    weights, seconds = in_worker(fit.timed, perf_counter).result()
    return store.remember(key, {"weights": weights, "seconds": seconds})


def train(store: Store, fits: Sequence[Fit]) -> list[Outputs]:
    """Each fit's `weights` and its training time in `seconds`. Stored fits are not repeated."""
    keys = [fit_key(fit) for fit in fits]
    missing = {key: fit for key, fit in zip(keys, fits, strict=True) if not store.recall(key)}
    get_run_logger().info("Fits: %d reused, %d to train", len({*keys}) - len(missing), len(missing))
    networks = {key: fit for key, fit in missing.items() if fit.model.entry.network}
    if networks and (deadline_s := pickup_deadline_s()) is not None:
        train_on_pool(store, pack(store, networks.values()), deadline_s)
        missing = {key: fit for key, fit in missing.items() if not store.recall(key)}
    futures = [
        train_one.with_options(task_run_name=_title(fit)).submit(store, fit, key)
        for key, fit in missing.items()
    ]
    for _ in with_progress(as_completed(futures), len(futures), "Training"):
        pass
    # A failed task fails its flow only when its result is asked for.
    trained = dict(zip(missing, [future.result() for future in futures], strict=True))
    return [store.recall(key) or trained[key] for key in keys]


def _title(fit: Fit) -> str:
    return f"train {fit.model.name} to {fit.history.dates[-1]}, seed {fit.seed}"
