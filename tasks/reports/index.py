"""The index: every site that a store knows, the most urgent first."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from slopecast.models.alerts.levels import LEVELS
from slopecast.storage.store.store import Store

from .situation import Situation, danger

# One that shows no level ranks between `normal` and `watch`, as a station does.
_UNJUDGED = LEVELS.index("normal") + 0.5
# An object store answers slowly, but many questions at once.
_THREADS = 8


def known_sites(root_url: str, now: datetime) -> list[Situation]:
    """Each site that has published or failed in the store at this address."""
    root = Store(root_url)
    try:
        entries = root.files.ls(root.path(""), detail=True)
    except FileNotFoundError:
        return []
    names = [entry["name"].rstrip("/").rpartition("/")[2] for entry in entries]
    stores = [
        Store(f"{root_url}/{name}")
        for name, entry in zip(names, entries, strict=True)
        if entry["type"] != "file"
    ]
    with ThreadPoolExecutor(1 if root.is_local else _THREADS) as threads:
        return most_urgent_first(filter(None, threads.map(lambda one: _read(one, now), stores)))


def most_urgent_first(sites: Iterable[Situation]) -> list[Situation]:
    """By level. Within one, a site comes first if it failed, fell silent or awaits a person."""

    def urgency(site: Situation) -> tuple[float, bool, bool]:
        rank = LEVELS.index(site.level)
        if site.level == "unknown":
            return max(map(danger, site.stations), default=_UNJUDGED), True, False
        silent = any(station.overdue and station.level == site.level for station in site.stations)
        return rank, bool(site.manifest.failure) or silent, bool(site.unacknowledged)

    return sorted(sorted(sites, key=lambda site: site.name), key=urgency, reverse=True)


def _read(store: Store, now: datetime) -> Situation | None:
    try:
        if not store.files.exists(store.path("manifest.json")):
            return None
        site = Situation.of(store, now)
        site.status, site.settings  # noqa: B018  Whatever is to fail, fails here.
    except Exception as error:  # One site must never cost the others their rows.
        return Situation.damaged(store, now, error)
    return site
