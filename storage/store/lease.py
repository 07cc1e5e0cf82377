"""A lock on an object store, which has no OS lock to die with its holder.

Leases are numbered files. The holder is whoever created the highest, by a conditional write, and
it keeps rewriting that file. One that stops changing has lapsed. No two clocks are compared.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fsspec import AbstractFileSystem

from slopecast.storage.errors import SourceUnavailableError

LAPSES_AFTER_S = 60.0
_RELEASED = b"released"
_held: dict[str, int] = {}


@contextmanager
def lease(files: AbstractFileSystem, folder: str, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold the lease in `folder`. `on_wait` is called once if another run holds it."""
    number = _acquire(files, folder, on_wait)
    _held[folder] = number
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LAPSES_AFTER_S / 6):
            # If renewals keep failing, `confirm` stops the run before it publishes.
            with suppress(OSError):
                files.pipe_file(f"{folder}/{number}", uuid.uuid4().bytes)

    renewal = threading.Thread(target=renew, daemon=True)
    renewal.start()
    try:
        yield
    finally:
        done.set()
        renewal.join()
        _held.pop(folder, None)
        files.pipe_file(f"{folder}/{number}", _RELEASED)


def confirm(files: AbstractFileSystem, folder: str) -> None:
    """Refuse to go on if this process's lease lapsed and another run took the next."""
    if folder in _held and _numbers(files, folder)[-1] != _held[folder]:
        raise SourceUnavailableError(
            "Another run took over the store while this one was stalled. Nothing was published."
        )


def _acquire(files: AbstractFileSystem, folder: str, on_wait: Callable[[], None]) -> int:
    seen, seen_at = None, 0.0
    while True:
        numbers = _numbers(files, folder)
        newest = numbers[-1] if numbers else 0
        with suppress(FileNotFoundError):  # Another run was quicker.
            content = files.cat_file(f"{folder}/{newest}") if numbers else _RELEASED
            if content != seen:
                if seen is None and content != _RELEASED:
                    on_wait()
                seen, seen_at = content, time.monotonic()
            is_free = content == _RELEASED or time.monotonic() - seen_at > LAPSES_AFTER_S
            if is_free and _take(files, folder, newest + 1):
                for old in numbers[:-1]:
                    files.rm_file(f"{folder}/{old}")
                return newest + 1
        time.sleep(LAPSES_AFTER_S / 60)


def _take(files: AbstractFileSystem, folder: str, number: int) -> bool:
    try:
        files.pipe_file(f"{folder}/{number}", uuid.uuid4().bytes, mode="create")
    except OSError:
        # Only Amazon's refusal of a conditional write arrives as a FileExistsError.
        if not files.exists(f"{folder}/{number}"):
            raise
        return False
    return _numbers(files, folder)[-1] == number


def _numbers(files: AbstractFileSystem, folder: str) -> list[int]:
    return sorted(int(path.rpartition("/")[2]) for path in files.find(folder))
