"""The alert lane: one process that raises and sends alerts, and does nothing else.

A flow run would first wait for a trigger, a worker and seconds of imports. The lane has its
libraries loaded, takes no long lock, and needs the Prefect server only for events and blocks. The
refresh that follows finds the lane's stages cached.
"""

import logging
import math
import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from time import monotonic, sleep
from uuid import UUID

from slopecast.storage.errors import InputError, RunError, SourceUnavailableError
from slopecast.storage.site.file import open_site
from slopecast.storage.sources import landing
from slopecast.tasks.alerts.channels import UndeliveredError, apprise_client
from slopecast.tasks.alerts.delivery import deliver_to
from slopecast.tasks.alerts.raising import raise_and_publish
from slopecast.tasks.alerts.telling import record_failure, review
from slopecast.tasks.reports.pages import rewrite_pages
from slopecast.tasks.runtime.events import DATA_LANDED, newest_event_id

_LOOK_EVERY_S = 1.0
_REVIEW_EVERY_S = 5.0
# The wait before a receiver or a source is tried again doubles, up to this.
_LONGEST_PAUSE_S = 60.0
# A logger that appends every few seconds never rests. It is read after this many `settle_s`.
_LONGEST_BURST = 4
_log = logging.getLogger(__name__)


def run_lane(files: Sequence[Path]) -> None:
    """Serve these sites until the process is stopped. None of them waits for another."""
    import_module("slopecast.tasks.ingest.suites")
    lanes = [Lane(file) for file in files]
    for lane in lanes:
        _in_background(_repeat, lane.look)
        _in_background(_repeat, lane.listen)
    _log.info("The alert lane is ready.")
    threading.Event().wait()


@dataclass
class _Attempts:
    """How sending to one receiver is going."""

    thread: threading.Thread | None = None
    tried: set[UUID] = field(default_factory=set)
    pause_s: float = 0.0
    retry_at: float = 0.0


class Lane:
    """One site's lane. Only its displacement and its site file matter here."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.site, self.store = open_site(file)
        self._landed_event = ""
        self._signature = self._sign()
        self._review_at = self._burst_began_at = monotonic()
        at_rest_s = landing.seconds_at_rest(self._sources())
        self._read_at = monotonic() + self.site.schedule.settle_s - at_rest_s
        self._attempts: dict[str, _Attempts] = {}
        for receiver in (receiver for receiver in self.site.notify if receiver.url_env):
            try:
                apprise_client(receiver.name)
            except UndeliveredError as error:
                _log.warning("%s cannot notify %s: %s.", self.site.name, receiver.name, error)

    def look(self) -> None:
        """Raise alerts if new data has settled. Then queue and send whatever is due."""
        now, has_news = monotonic(), False
        if (signature := self._sign()) != self._signature:
            self._signature = signature
            self._put_off_reading(now)
        if now >= self._read_at:
            self._read_at, has_news = math.inf, True
            self._raise_alerts()
        if has_news or now >= self._review_at:
            self._review_at = now + _REVIEW_EVERY_S
            alerts = self.store.manifest().published.get("alerts")
            if alerts and not self.store.has(alerts):  # Repeats need them, so make them again.
                self._read_at = min(self._read_at, now + _LONGEST_PAUSE_S)
            try:
                has_news |= review(self.store, self.site)
            finally:
                self._start_sending()
        if has_news:
            rewrite_pages(self.store, datetime.now(UTC))

    def listen(self) -> None:
        """Displacement at a URL is not polled here, but read when data is announced."""
        if landing.is_remote(self.site.displacement.path):
            self._landed_event = newest_event_id(DATA_LANDED, self.site.name)

    def _sources(self) -> list[str]:
        sources = str(self.file), self.site.displacement.path
        return [source for source in sources if not landing.is_remote(source)]

    def _sign(self) -> str:
        return landing.joint_signature(self._sources()) + self._landed_event

    def _put_off_reading(self, now: float) -> None:
        if self._read_at == math.inf:
            self._burst_began_at = now
        settle_s = self.site.schedule.settle_s
        # An upload to a URL appears whole, so only local files need time to rest.
        rests_at = now + settle_s
        if landing.is_remote(self.site.displacement.path):
            rests_at -= landing.seconds_at_rest(self._sources())
        self._read_at = min(rests_at, self._burst_began_at + _LONGEST_BURST * settle_s)

    def _raise_alerts(self) -> None:
        try:
            sources = self._sources()
            self.site, self.store = open_site(self.file)
            if self._sources() != sources:
                self._signature = self._sign()
            raise_and_publish(self.store, self.site)
        except (SourceUnavailableError, OSError) as error:
            _log.warning("%s will be read again: %s", self.site.name, error)
            self._read_at = monotonic() + _LONGEST_PAUSE_S
        except InputError as error:
            _log.error("%s", error)
            record_failure(self.file, str(error))

    def _start_sending(self) -> None:
        """Each receiver has a thread of its own. A new message is tried at once."""
        waiting: dict[str, set[UUID]] = {}
        for message in self.store.manifest().outbox:
            waiting.setdefault(message.receiver, set()).add(message.id)
        for receiver, ids in waiting.items():
            attempts = self._attempts.setdefault(receiver, _Attempts())
            is_busy = attempts.thread is not None and attempts.thread.is_alive()
            if not is_busy and (ids - attempts.tried or monotonic() >= attempts.retry_at):
                attempts.tried = ids
                attempts.thread = _in_background(self._send, receiver, attempts)

    def _send(self, receiver: str, attempts: _Attempts) -> None:
        longer_s = min(max(2 * attempts.pause_s, _REVIEW_EVERY_S), _LONGEST_PAUSE_S)
        attempts.pause_s = 0.0 if deliver_to(self.store, receiver) else longer_s
        attempts.retry_at = monotonic() + attempts.pause_s


def _repeat(step: Callable[[], None]) -> None:
    """No fault ends the lane. One that lasts is logged once a minute."""
    logged_at = -math.inf
    while True:
        try:
            step()
        except Exception as error:
            if monotonic() - logged_at > _LONGEST_PAUSE_S:
                logged_at = monotonic()
                _log.error("The alert lane: %s", error, exc_info=not isinstance(error, RunError))
        sleep(_LOOK_EVERY_S)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=copy_context().run, args=(work, *arguments), daemon=True)
    thread.start()
    return thread
