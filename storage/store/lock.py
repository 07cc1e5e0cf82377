"""One writer per site."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from slopecast.storage.errors import InputError

from .lease import lease
from .store import LEASES, Store


@contextmanager
def writing(store: Store) -> Iterator[None]:
    """Wait until no other run writes this site, and keep others out."""

    def announce_wait() -> None:
        logging.getLogger(__name__).warning("Waiting for another run that writes %s", store.url)

    store.manifest()  # Refuses a newer format before anything is touched.
    if not store.is_local:
        with lease(store.files, store.path(LEASES), announce_wait):
            yield
        return
    lock = FileLock(store.path(".lock"))
    try:
        Path(lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        announce_wait()
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"{store.url}: {error.strerror}. Set SLOPECAST_STORE to a folder that you can write."
        ) from None
    try:
        yield
    finally:
        lock.release()
