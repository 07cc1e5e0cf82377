"""All sites on one page, the most urgent first."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from slopecast.models.alerts.status import current_status
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Store
from slopecast.tasks.reports.artifacts import markdown_table

from .pages import render
from .wording import BLANK, moment

# A site that cannot be judged needs attention before one that is known to be quiet.
_URGENCY = ("alarm", "warning", "watch", "unknown", "normal")


@dataclass(frozen=True)
class _Entry:
    site: Site
    store: Store
    level: str
    reason: str
    reading_time: datetime | None = None


def fleet_index(
    sites: Sequence[tuple[Site, Store]], now: datetime, folder: str | None = None
) -> str:
    """A page to be saved in `folder`: by default the one that holds the first site's store."""
    folder = folder or (sites[0][1].url.rpartition("/")[0] if sites else "")
    entries = [(entry, _link(entry.store, folder)) for entry in _entries(sites, now)]
    return render("fleet.html", entries=entries, now=now)


def fleet_summary(sites: Sequence[tuple[Site, Store]], now: datetime) -> str:
    rows = [
        (
            entry.site.name + " (synthetic data)" * entry.site.synthetic,
            entry.level,
            moment(entry.reading_time) if entry.reading_time else BLANK,
            entry.reason,
        )
        for entry in _entries(sites, now)
    ]
    return markdown_table(pd.DataFrame(rows, columns=["Site", "Level", "Last reading", "Reason"]))


def _entries(sites: Sequence[tuple[Site, Store]], now: datetime) -> list[_Entry]:
    entries = []
    for site, store in sites:
        try:
            status = current_status(store.table("alerts"), now)
        except InputError as error:
            entries.append(_Entry(site, store, "unknown", str(error)))
        else:
            entries.append(_Entry(site, store, status.level, status.reason, status.reading_time))
    return sorted(entries, key=lambda entry: (_URGENCY.index(entry.level), entry.site.name))


def _link(store: Store, folder: str) -> str | None:
    if not store.files.exists(store.path(store.bulletin_name)):
        return None
    return quote(Path(os.path.relpath(store.url, folder), store.bulletin_name).as_posix())
