"""The index: every site that a store knows, the most urgent first."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.status import SiteStatus
from slopecast.storage.store.store import Failure, Store

from .situation import Situation, danger

# A site with no level at all ranks between `normal` and `watch`, as such a station does.
_UNJUDGED = LEVELS.index("normal") + 0.5
# An object store answers slowly, but many questions at once.
_THREADS = 8


@dataclass(frozen=True)
class IndexRow:
    name: str
    store: Store
    is_synthetic: bool
    level: str
    reason: str
    status: SiteStatus | None
    failure: Failure | None
    unacknowledged: list[str]
    has_bulletin: bool
    # By level. Within one, a site comes first if it failed or fell silent, or awaits a person.
    urgency: tuple[float, bool, bool]


def known_sites(root_url: str, now: datetime) -> list[IndexRow]:
    """A row for each site that has published or failed in the store at this address."""
    root = Store(root_url)
    try:
        entries = root.files.ls(root.path(""), detail=True)
    except FileNotFoundError:
        return []
    folders = [entry["name"].rstrip("/") for entry in entries if entry["type"] != "file"]
    stores = [Store(f"{root_url}/{folder.rpartition('/')[2]}") for folder in folders]
    with ThreadPoolExecutor(1 if root.is_local else _THREADS) as threads:
        return most_urgent_first(filter(None, threads.map(lambda one: _read(one, now), stores)))


def most_urgent_first(rows: Iterable[IndexRow]) -> list[IndexRow]:
    """By urgency, and then by name."""
    by_name = sorted(rows, key=lambda row: row.name)
    return sorted(by_name, key=lambda row: row.urgency, reverse=True)


def _read(store: Store, now: datetime) -> IndexRow | None:
    try:
        manifest = store.read("manifest.json")
        version = hashlib.sha256(manifest).digest(), len(store.acknowledgements())
        return _remembered_row(store.url, now.date(), version)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except Exception as error:  # One site must never cost the others their rows.
        return _row(Situation.damaged(store, now, error))


@lru_cache(maxsize=4096)
def _remembered_row(url: str, today: date, _version: object) -> IndexRow:
    """Each refresh of a fleet rewrites the index, so a site is read again only once it changes.

    Readings become overdue at midnight, so the day is all that counts of the clock.
    """
    return _row(Situation.of(Store(url), datetime.combine(today, time.min)))


def _row(site: Situation) -> IndexRow:
    failure, rank = site.manifest.failure, float(LEVELS.index(site.level))
    if site.level == "unknown":
        rank = max([_UNJUDGED, *map(danger, site.stations)])
    is_silent = any(station.overdue for station in site.stations if station.level == site.level)
    return IndexRow(
        name=site.name,
        store=site.store,
        is_synthetic=bool(site.settings.get("synthetic")),
        level=site.level,
        reason=site.reason,
        status=site.status,
        failure=failure,
        unacknowledged=site.unacknowledged,
        has_bulletin=bool(site.status or failure or site.damage),
        urgency=(rank, bool(failure) or is_silent, bool(site.unacknowledged)),
    )
