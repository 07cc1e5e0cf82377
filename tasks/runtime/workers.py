"""Numerical work runs in one single-threaded process per core.

That is faster than threads inside one fit, makes a fit independent of the others that run with
it, and keeps torch out of the process that runs the flow.
"""

import multiprocessing
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar

import loky

from .collector import collect_rarely

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Each process holds its own copy of torch.
WORKERS: int = min(loky.cpu_count(), 8)
_POOL_SIZES = {"workers": WORKERS, "own process": 1}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# loky would otherwise take the import of torch for a leak, and restart the worker.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "8e9"}
# glibc would otherwise hand memory back after each training step, and fault it in again.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
_starting = threading.Lock()


def in_worker(
    work: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Future[Result]:
    """Start `work`. It should live in `models`, so that the worker does not import Prefect."""
    return _submit("workers", partial(work, *args, **kwargs))


def in_own_process(
    work: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    """Run `work` in a process apart from the workers, so that it can start work in them."""
    return _submit("own process", partial(work, *args, **kwargs)).result()


def _submit(pool: str, work: Callable[[], Result]) -> Future[Result]:
    # The pool would pickle it later, on a thread of its own, while the caller goes on using it.
    job = partial(_run, pickle.dumps(work))
    with _starting:
        try:
            return _pool(pool).submit(job)
        except BrokenExecutor:  # An earlier job killed its process. That is no reason to fail.
            _pool.cache_clear()
            return _pool(pool).submit(job)


def _run(job: bytes) -> Any:
    return pickle.loads(job)()


@cache
def _pool(name: str) -> Executor:
    """One for all threads, which loky's own reusable executor is not."""
    return new_pool(_POOL_SIZES[name])


def new_pool(processes: int) -> Executor:
    """Single-threaded processes. In a `with` block, they end with it."""
    if multiprocessing.current_process().daemon:
        # A Dask worker may have no children, and already is one process per core.
        return ThreadPoolExecutor(1)
    environment = _ONE_THREAD | _ROOM_TO_GROW | _KEEP_MEMORY
    # The idle timeout ends the processes of a run that was killed.
    pool: Executor = loky.ProcessPoolExecutor(
        processes, timeout=120, initializer=collect_rarely, env=environment
    )
    return pool
