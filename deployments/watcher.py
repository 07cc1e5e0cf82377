"""Announce that data has landed: on request, or when a site's sources change."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound

from slopecast.storage.errors import InputError
from slopecast.storage.site.file import open_site
from slopecast.storage.sources import landing
from slopecast.tasks.runtime.events import DATA_LANDED, announce

_LONGEST_BURST_S = 600.0


def notify(name: str) -> None:
    """Announce that data has landed for the deployed site of this name."""
    try:
        with get_client(sync_client=True) as client:
            client.read_deployment_by_name(f"refresh/{name}")
    except ObjectNotFound:
        raise InputError(
            f"{name} is not deployed on this server, so nothing would listen. "
            "Run `slopecast deploy` for it first."
        ) from None
    announce(DATA_LANDED, name)


class Watcher:
    """Polls one site's sources for changes, which also works on network drives and URLs."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.site, store = open_site(file)
        self.name = self.site.name
        # Starting from what the last refresh saw picks up whatever landed in between.
        self._announced = store.manifest().sources_signature
        self._announced_at = self._burst_began_at = -math.inf
        self._remote: dict[str, tuple[float, str]] = {}

    def check(self) -> None:
        """Announce a change. The trigger waits until the announcements stop."""
        with suppress(InputError):  # The run that this edit starts will say what is wrong.
            self.site = open_site(self.file)[0]
        current = landing.joint_signature(landing.locations(self.site, self.file), self._signature)
        if current != self._announced and self._may_announce():
            announce(DATA_LANDED, self.name)
            logging.getLogger(__name__).info("New data for %s", self.name)
            self._announced = current

    def _may_announce(self) -> bool:
        """A source that never rests would put off its run for ever, so long bursts get a pause."""
        now = time.monotonic()
        if now - self._announced_at > 2 * self.site.schedule.settle_s:
            self._burst_began_at = now
        if now - self._burst_began_at > _LONGEST_BURST_S:
            return False
        self._announced_at = now
        return True

    def _signature(self, location: str) -> str:
        """A source's signature. That of a URL is fetched only every `poll_s`."""
        if not landing.is_remote(location):
            return landing.source_signature(location)
        due_at, last = self._remote.get(location, (0.0, ""))
        if time.monotonic() >= due_at:
            # An outage is not news.
            last = landing.source_signature(location) or last
            self._remote[location] = time.monotonic() + self.site.schedule.poll_s, last
        return last
