"""Numerical work runs in one single-threaded process per core.

That is faster than threads inside one fit, makes a fit independent of the others that run with
it, and keeps torch out of the process that runs the flow.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

import loky

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Each process holds its own copy of torch, and of a CUDA context where there is a GPU.
WORKERS: int = min(loky.cpu_count(), 8)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_OWN_THREAD = ThreadPoolExecutor(1)


def in_worker(
    work: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Future[Result]:
    """Start `work`. It should live in `models`, so that the worker does not import Prefect."""
    if multiprocessing.current_process().daemon:
        # A Dask worker may have no children, and already is one process per core.
        return _OWN_THREAD.submit(work, *args, **kwargs)
    pool = loky.get_reusable_executor(WORKERS, timeout=30, env=_ONE_THREAD)
    future: Future[Result] = pool.submit(work, *args, **kwargs)
    return future
