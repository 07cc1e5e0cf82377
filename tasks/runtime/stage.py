"""Stages: tasks whose results live in the site's store and are reused.

Prefect's own cache misses edited files, changed imports and deleted outputs, and is local to one
machine. The store has none of those faults, and every worker shares it.

Inside a flow, a task is a Prefect task. Outside one it is a plain call, which needs no server.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import wraps
from inspect import getcallargs, signature
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from slopecast.storage.errors import SourceUnavailableError
from slopecast.storage.store.store import Ref, Store

from .keys import result_key
from .progress import in_flow, with_progress

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# A stage's result is a frozen dataclass, and the type of each field says what becomes of it. A
# plain `Ref` is only handed on to later stages.
PublishedRef = Annotated[Ref, "It is published under the field's name."]
FindingsRef = Annotated[Ref, "Its rows join the `findings` table."]
ChecksRef = Annotated[Ref, "Its rows join the `checks` table."]
Parts = Annotated[list[Any], "The results of the stages that made this one."]

RETRY_DELAYS_S = [1.0, 4.0, 15.0]


def is_transient_fault(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Retry network faults, but not bad data or a bug."""
    return isinstance(state.data, SourceUnavailableError | ConnectionError | TimeoutError)


# For every task, reused or not: `@task(name=..., **TASK_OPTIONS)`.
TASK_OPTIONS: dict[str, Any] = {
    "cache_policy": NO_CACHE,
    "persist_result": False,
    "retries": len(RETRY_DELAYS_S),
    "retry_delay_seconds": RETRY_DELAYS_S,
    "retry_condition_fn": is_transient_fault,
}


def stage(
    work: Callable[Concatenate[Store, Parameters], Result],
) -> Callable[Concatenate[Store, Parameters], Result]:
    """Make a task of `work(store, ...)`, which returns a `Ref`, or a dataclass of them.

    The task is skipped while its other arguments and its code are unchanged, so `work` must depend
    on nothing else: not on the clock, nor on a path. An argument called `name` tells its runs apart
    in the Prefect UI.
    """
    title, result_type = work.__name__.replace("_", "-"), signature(work).return_annotation

    @wraps(work)
    def call(store: Store, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        def run(inputs: dict[str, Any]) -> State[Any]:
            key = result_key(title, work.__module__, inputs)
            refs = recalled = store.recall(key)
            if not recalled:
                result = cast(Any, work)(store, **inputs)
                refs = store.note(key, {title: result} if result_type is Ref else vars(result))
            return finished(
                refs[title] if result_type is Ref else result_type(**refs), bool(recalled)
            )

        inputs = getcallargs(work, store, *args, **kwargs)
        del inputs["store"]
        return cast(Result, run_task(f"{title} {inputs.get('name', '')}".strip(), run, inputs))

    return call


def refs_of_type(field_type: object, results: Iterable[Any]) -> Iterator[tuple[str, Ref]]:
    """The name and value of each field of this type, in order. Empty ones are left out."""
    for result in results:
        for field in fields(result):
            if (value := getattr(result, field.name)) and field.type == field_type:
                yield field.name, value
            elif field.type == Parts:
                yield from refs_of_type(field_type, value)


def finished(result: Result, reused: bool = False) -> State[Result]:
    """A task's final state, which tells the Prefect UI whether any work was done."""
    return Completed(name="Cached" if reused else "Completed", data=result)


def run_task(title: str, work: Callable[..., State[Result]], *shown_inputs: Any) -> Result:
    """Run `work(*shown_inputs)`, with retries inside a flow. The title's first word names the task.

    Prefect sees only `shown_inputs`, from which it draws the run's graph.
    """
    if not in_flow():
        return cast(Result, work(*shown_inputs).data)
    return cast(Result, _prefect_task(title, work)(*shown_inputs, return_state=True).result())


def run_tasks(
    description: str, jobs: Sequence[tuple[str, Callable[[], State[Result]]]]
) -> list[Result]:
    """`run_task` for each title and work, side by side. A failure is raised once all have ended."""
    if not in_flow():
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda job: run_task(*job), jobs))
    futures = [_prefect_task(*job).submit() for job in jobs]
    for future in with_progress(futures, len(futures), description):
        future.wait()
    return [future.state.result() for future in futures]


def _prefect_task(title: str, work: Callable[..., Any]) -> Any:
    # A title that is given as text would be taken for a template, and may hold a user's braces.
    return Task(
        lambda *inputs: work(*inputs), title.split()[0], task_run_name=lambda: title, **TASK_OPTIONS
    )
