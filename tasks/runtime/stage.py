"""Stages: Prefect tasks whose results live in the site's store and are reused.

Prefect's own cache misses edited files, changed imports and deleted outputs, and is local to one
machine. The store has none of those faults, and every worker shares it.
"""

import logging
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from slopecast.storage.errors import RunError, SourceUnavailableError
from slopecast.storage.store.store import Outputs, Store

from .keys import result_key

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

RETRY_DELAYS_S = [1.0, 4.0, 15.0]


def is_passing_fault(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Retry network faults, but not bad data or a bug."""
    return isinstance(state.data, SourceUnavailableError | ConnectionError | TimeoutError)


def _without_traceback(line: logging.LogRecord) -> bool:
    """An error that explains itself is logged as its message alone."""
    error = line.exc_info[1] if line.exc_info else None
    if isinstance(error, RunError) or (isinstance(error, OSError) and error.errno):
        line.msg, line.args, line.exc_info = "%s", (str(error),), None
    return True


for _logger in "prefect.flow_runs", "prefect.task_runs":
    logging.getLogger(_logger).addFilter(_without_traceback)

# For every task, reused or not: `@task(name=..., **TASK_OPTIONS)`.
TASK_OPTIONS: dict[str, Any] = {
    "cache_policy": NO_CACHE,
    "persist_result": False,
    "retries": len(RETRY_DELAYS_S),
    "retry_delay_seconds": RETRY_DELAYS_S,
    "retry_condition_fn": is_passing_fault,
}


def finished(result: Result, reused: bool) -> State[Result]:
    """A task's final state, which tells the Prefect UI whether any work was done."""
    return Completed(name="Cached" if reused else "Completed", data=result)


def stage(
    work: Callable[Concatenate[Store, Parameters], Mapping[str, Any]],
) -> Callable[Concatenate[Store, Parameters], Outputs]:
    """Make a task of `work(store, ...)`, which returns its values by name.

    The task stores them and returns their refs. It is skipped while its other arguments and its
    code are unchanged, so `work` must depend on nothing else: not on the clock, nor on a path.
    An argument called `name` tells its runs apart in the Prefect UI.
    """
    title = work.__name__.replace("_", "-")

    @task(name=title, description=work.__doc__, **TASK_OPTIONS)
    def run(store: Store, inputs: dict[str, Any]) -> State[Outputs]:
        key = result_key(title, work.__module__, inputs)
        if (outputs := store.recall(key)) is not None:
            return finished(outputs, reused=True)
        return finished(store.remember(key, cast(Any, work)(store, **inputs)), reused=False)

    @wraps(work)
    def call(store: Store, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Outputs:
        bound = signature(work).bind(store, *args, **kwargs)
        bound.apply_defaults()
        inputs = dict(list(bound.arguments.items())[1:])
        named = run.with_options(task_run_name=f"{title} {inputs.get('name', '')}".strip())
        return cast(Outputs, named(store, inputs, return_state=True).result())

    return call
