"""A lock that other threads, processes and machines respect, on a disk or on an object store."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from slopecast.storage.errors import InputError

from . import lease


@contextmanager
def exclusive(
    files: AbstractFileSystem, folder: str, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Hold the lock that `folder` stands for. `on_wait` is called once if another holds it."""
    if not isinstance(files, LocalFileSystem):
        with lease.lease(files, f"{folder}/leases", on_wait):
            yield
        return
    lock = FileLock(f"{folder}/.lock")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        raise InputError(
            f"{folder}: {error.strerror}. Set SLOPECAST_STORE to a folder that you can write."
        ) from None
    try:
        yield
    finally:
        lock.release()


def confirm(files: AbstractFileSystem, folder: str) -> None:
    """Refuse to go on if this process held the lock, and lost it while it was stalled."""
    lease.confirm(files, f"{folder}/leases")
