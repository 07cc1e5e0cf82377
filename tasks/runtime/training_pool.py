"""Hand a run's networks to the training pool, as one child run, so that start-up is paid once."""

import os
import time
from collections.abc import Iterable
from itertools import count

from prefect import get_run_logger, task
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.runtime import flow_run
from prefect.states import Cancelled

from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.registry import Model
from slopecast.storage.errors import RunError
from slopecast.storage.store.store import Ref, Store

from .stage import TASK_OPTIONS

TRAINING_DEPLOYMENT = "train/train"
# Deployments set this for their runs. Without it, a run trains where it is.
DEADLINE_VARIABLE = "SLOPECAST_PICKUP_DEADLINE_S"
_POLL_S = 1.0


def pickup_deadline_s() -> float | None:
    """How long to wait for a training worker, or None if this run is to train where it is."""
    deadline = os.environ.get(DEADLINE_VARIABLE)
    return float(deadline) if deadline else None


def store_batch(store: Store, fits: Iterable[Fit]) -> Ref:
    """Fits travel to the pool through the store, since a run's parameters must be small."""
    return store.put(
        [
            [fit.model.name, dict(fit.model.options), store.put(fit.history), fit.horizon, fit.seed]
            for fit in fits
        ]
    )


def load_batch(store: Store, batch: Ref) -> list[Fit]:
    """The fits that `store_batch` stored."""
    return [
        Fit(Model.of(name, **options), store.get(history), horizon, seed)
        for name, options, history, horizon, seed in store.get(batch)
    ]


@task(name="train-on-pool", task_run_name="train on the training pool", **TASK_OPTIONS)
def train_on_pool(store: Store, batch: Ref, deadline_s: float) -> None:
    """Return when the batch is trained, or when its run is not running by the deadline."""
    child = _live_child(store, batch)
    give_up_at = time.monotonic() + deadline_s
    with get_client(sync_client=True) as client:
        while child.state and not child.state.is_final():
            # A run that falls silent while it is running is marked as crashed by an automation.
            if child.state.is_running():
                give_up_at = time.monotonic() + deadline_s
            elif time.monotonic() > give_up_at:
                client.set_flow_run_state(child.id, Cancelled(message="Not picked up"), force=True)
                get_run_logger().warning(
                    "No training worker took the job in %g s, so it is trained here, on the CPU.",
                    deadline_s,
                )
                return
            time.sleep(_POLL_S)
            child = client.read_flow_run(child.id)
    if child.state and not child.state.is_completed():
        raise RunError(f"Training run {child.name}: {child.state.name}. {child.state.message}")


def _live_child(store: Store, batch: Ref) -> FlowRun:
    """Start a child, or find the one that an earlier attempt of this run left running."""
    for attempt in count():
        child: FlowRun = run_deployment(  # type: ignore[assignment]
            TRAINING_DEPLOYMENT,
            parameters={"store": store.url, "batch": batch},
            idempotency_key=f"{flow_run.id}-{batch}-{attempt}",
            timeout=0,
        )
        if not (child.state and child.state.is_final()):
            break
    return child
