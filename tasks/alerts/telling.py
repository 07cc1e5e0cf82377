"""Record a failure or a person's decision, and bring receivers and pages up to date."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, time
from pathlib import Path

from slopecast.models.alerts.decisions import Acknowledgement
from slopecast.models.alerts.levels import LEVELS, RAISED, WARNING
from slopecast.models.alerts.status import current_status, newest_rows
from slopecast.models.findings import some_of
from slopecast.storage.errors import InputError, RunError
from slopecast.storage.site.file import Site, open_site, site_name, store_of_broken_site
from slopecast.storage.store.links import page_address
from slopecast.storage.store.store import Failure, Manifest, Store
from slopecast.tasks.reports.pages import rewrite_pages
from slopecast.tasks.runtime.events import REFRESH_FAILED, site_event
from slopecast.tasks.runtime.progress import run_logger

from .channels import UndeliveredError, send
from .delivery import delivering
from .messages import failure_words
from .news import queue_event, queue_message, queue_news


def tell(store: Store, has_server: bool = True) -> None:
    """Send what waits in the outbox, and rewrite the pages meanwhile."""
    with delivering(store, has_server):
        rewrite_pages(store, datetime.now(UTC))


def log_level(store: Store, site: Site) -> None:
    """Name the site's level, its reason and the bulletin in the run's log."""
    clock = datetime.combine(store.as_of, time.max) if store.as_of else datetime.now(UTC)
    status = current_status(store.table("alerts"), clock, store.acknowledgements())
    severity = logging.WARNING if status.level in RAISED or status.stale else logging.INFO
    link = page_address(store, store.bulletin_name)
    run_logger().log(
        severity, "%s is at %s. %s Bulletin: %s", site.name, status.level, status.reason, link
    )


def review(store: Store, site: Site) -> bool:
    """Queue what time or a decision has made due. Returns whether there was any."""
    now, before = datetime.now(UTC), store.manifest()
    if "alerts" not in before.published:
        return False
    # Mostly there is nothing, and then no lock is taken.
    queue_news(trial := before.model_copy(deep=True), store, site, now)
    if trial == before:
        return False
    with store.editing() as manifest:
        queue_news(manifest, store, site, now)
    return True


def record_failure(
    path: str | Path, reason: str, has_server: bool = True, started_at: datetime | None = None
) -> Store | None:
    """Note that a refresh failed, with its news. Returns the store, unless that cannot take it.

    The news is then sent at once, which is all that can be done.
    """
    now = datetime.now(UTC)
    failure = Failure(failed_at=now, reason=reason, started_at=started_at or now)
    site, store, name = None, None, site_name(path)
    try:
        site, store = open_site(path)
    except InputError:
        store = store_of_broken_site(path)
    try:
        if store:
            with store.editing() as manifest:
                _queue_failure(manifest, store, site, name, failure)
            return store
    except (RunError, OSError) as error:
        run_logger().warning("The failure could not be recorded: %s", error)
    unsaved = Manifest()
    _queue_failure(unsaved, store or Store(name), site, name, failure)
    for message in unsaved.outbox:
        if has_server or message.receiver.startswith("$"):
            with suppress(UndeliveredError):
                send(message)
    return None


def record_decision(
    store: Store, site: Site, station: str, by: str, note: str, stand_down: bool
) -> Acknowledgement:
    """Keep a person's decision on a station's present level, and queue its news."""
    by, note = " ".join(by.split()), " ".join(note.split())
    if not by or not note:
        raise InputError("Say who decides, and why: neither the name nor the note may be blank.")
    rows = newest_rows(store.table("alerts")).set_index("station")
    if station not in rows.index:
        raise InputError(f"{site.name} has no station {station}. It has {some_of([*rows.index])}.")
    row = rows.loc[station]
    if row.level not in RAISED:
        raise InputError(f"{station} is at {row.level}, so there is no level to acknowledge.")
    if stand_down and LEVELS.index(row.level) < WARNING:
        raise InputError(f"{station} is at {row.level}. Only warning and alarm can be stood down.")
    reading = row.reading_time.to_pydatetime(), float(row.displacement_mm)
    decision = Acknowledgement(
        station, row.level, by, note, datetime.now(UTC), stand_down, *reading
    )
    store.acknowledge(decision)
    review(store, site)
    return decision


def _queue_failure(
    manifest: Manifest, store: Store, site: Site | None, name: str, failure: Failure
) -> None:
    now, reason = failure.failed_at, failure.reason
    is_news = not manifest.failure or manifest.failure.reason != reason
    manifest.failure = failure
    if site:
        queue_news(manifest, store, site, now)
    if is_news:
        queue_event(manifest, site_event(REFRESH_FAILED, name, {"reason": reason}))
        queue_message(manifest, store, manifest.told.receivers, failure_words(name, reason), now)
