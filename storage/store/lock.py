"""The long lock, under which a site's refreshes take turns. Alerts never need it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from .mutex import exclusive
from .store import Store


@contextmanager
def writing(store: Store) -> Iterator[None]:
    """Wait until no other run holds this site's long lock, and keep others out."""

    def announce_wait() -> None:
        logging.getLogger(__name__).warning("Waiting for another run that writes %s", store.url)

    store.manifest()  # Refuses a newer format before anything is touched.
    with exclusive(store.files, store.root, announce_wait):
        yield
