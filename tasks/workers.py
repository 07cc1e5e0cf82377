"""Numerical work runs in one single-threaded process per core.

That is faster than threads inside one fit, makes a fit independent of the others that run with
it, and keeps torch out of the process that runs the flow.
"""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar

import loky

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Each process holds its own copy of torch, and of a CUDA context where there is a GPU.
WORKERS: int = min(loky.cpu_count(), 8)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_starting = threading.Lock()


def in_worker(
    work: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Future[Result]:
    """Start `work`. It should live in `models`, so that the worker does not import Prefect."""
    with _starting:
        try:
            return _pool().submit(work, *args, **kwargs)
        except BrokenExecutor:  # An earlier job killed its process. That is no reason to fail.
            _pool.cache_clear()
            return _pool().submit(work, *args, **kwargs)


@cache
def _pool() -> Executor:
    """One for all threads, which loky's own reusable executor is not."""
    if multiprocessing.current_process().daemon:
        # A Dask worker may have no children, and already is one process per core.
        return ThreadPoolExecutor(1)
    # The idle timeout ends the processes of a run that was killed.
    pool: Executor = loky.ProcessPoolExecutor(WORKERS, timeout=120, env=_ONE_THREAD)
    return pool
