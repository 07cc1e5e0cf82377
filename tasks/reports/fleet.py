"""All sites on one page and in one artifact, the most urgent first."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd
from prefect import get_run_logger, task

from slopecast.models.alerts.status import current_status
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import Site, open_site, site_file, store_root
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.stage import TASK_OPTIONS

from .artifacts import escape, markdown_artifact, markdown_table
from .pages import render_page
from .wording import BLANK, moment

# A site that cannot be judged needs attention before one that is known to be quiet.
_URGENCY = ("alarm", "warning", "watch", "unknown", "normal")


class _SiteRow(NamedTuple):
    site: Site
    store: Store
    level: str
    reason: str
    reading_time: datetime | None = None


@task(name="report-fleet", **TASK_OPTIONS)
def report_fleet(paths: list[str], failures: dict[str, str]) -> None:
    """Write the index of these sites, and an artifact that also lists the `failures` by path."""
    sites, now = [], datetime.now(UTC)
    for path in paths:
        with suppress(InputError):  # It is among the failures.
            sites.append(open_site(path))
    failed = [f"- **Failed:** {escape(path)}: {escape(why)}" for path, why in failures.items()]
    markdown_artifact("fleet", "\n".join([*failed, "", fleet_summary(sites, now)]), "All sites")
    if sites:
        root = Store(store_root(site_file(paths[0])))
        root.write("index.html", fleet_index(sites, now).encode())
        get_run_logger().info("The fleet's index is %s/index.html", root.url)


def fleet_index(sites: Sequence[tuple[Site, Store]], now: datetime) -> str:
    """The page, whose links work from the folder that holds the first site's store."""
    folder = sites[0][1].url.rpartition("/")[0]
    entries = [(row, _link(row.store, folder)) for row in _rows(sites, now)]
    return render_page("fleet.html", entries=entries, now=now)


def fleet_summary(sites: Sequence[tuple[Site, Store]], now: datetime) -> str:
    """The same as a table in Markdown."""
    cells = [
        (
            row.site.name + " (synthetic data)" * row.site.synthetic,
            row.level,
            moment(row.reading_time) if row.reading_time else BLANK,
            row.reason,
        )
        for row in _rows(sites, now)
    ]
    return markdown_table(pd.DataFrame(cells, columns=["Site", "Level", "Last reading", "Reason"]))


def _rows(sites: Sequence[tuple[Site, Store]], now: datetime) -> list[_SiteRow]:
    rows = []
    for site, store in sites:
        try:
            status = current_status(store.table("alerts"), now)
        except InputError as error:
            rows.append(_SiteRow(site, store, "unknown", str(error)))
        else:
            rows.append(_SiteRow(site, store, status.level, status.reason, status.reading_time))
    return sorted(rows, key=lambda row: (_URGENCY.index(row.level), row.site.name))


def _link(store: Store, folder: str) -> str | None:
    if not store.files.exists(store.path(store.bulletin_name)):
        return None
    return quote(Path(os.path.relpath(store.url, folder), store.bulletin_name).as_posix())
