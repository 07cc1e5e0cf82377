"""All sites at a glance, by the wall clock. Nothing here is cached."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from tabulate import tabulate

from slopecast.models.alerts.levels import RAISED
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import open_site, site_file, store_of_broken_site
from slopecast.storage.sources import landing
from slopecast.tasks.reports.situation import Situation
from slopecast.tasks.reports.wording import age, utc

from .terminal import require_server


def status_table(paths: Sequence[Path]) -> str:
    """A row for each site, and under the table the reason for each level."""
    now = datetime.now(UTC)
    rows, reasons = [], []
    for path in paths:
        try:
            row, reason = _site_status(path, now)
        except InputError as error:
            row, reason = _broken_site_status(path, now, error)
        rows.append(row)
        reasons.append(f"{row['Site']}: {reason}")
    if os.environ.get("PREFECT_API_URL"):
        try:
            _add_last_runs(rows)
        except InputError as error:
            reasons.append(str(error))
    return "\n".join([tabulate(rows, "keys", disable_numparse=True), "", *reasons])


def _site_status(path: Path, now: datetime) -> tuple[dict[str, str], str]:
    settings, store = open_site(path)
    site = Situation(store, now, store.manifest())
    row = {"Site": settings.name, "Level": site.level}
    if site.manifest.failure:
        row["Level"] += " (refresh failed)"
    if status := site.status:
        refreshed = site.manifest.published_at.get("refresh")
        sources = landing.locations(settings, site_file(path))
        changed = landing.joint_signature(sources) != site.manifest.sources_signature
        row["Level"] += " (overdue)" if status.stale else ""
        row |= {
            "Newest reading": f"{status.reading_time:%Y-%m-%d} ({age(status.reading_time, now)})",
            "Last refresh": utc(refreshed) if refreshed else "never finished",
            "Sources": "changed since" if changed else "unchanged",
        }
    return row, "\n  ".join([site.reason, *(f"{title}: {text}" for title, text in site.notices)])


def _broken_site_status(path: Path, now: datetime, error: InputError) -> tuple[dict[str, str], str]:
    """A typo in the site file hides no raised level that its store holds."""
    store = store_of_broken_site(path)
    if store and (site := Situation.of(store, now)).level in RAISED:
        row = {"Site": site.name, "Level": f"{site.level} (cannot be refreshed)"}
        return row, f"{site.reason}\n  {error}"
    return {"Site": str(path), "Level": "unknown"}, str(error)


def _add_last_runs(rows: list[dict[str, str]]) -> None:
    """Only the server knows of a run that is late, or still going."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterName
    from prefect.client.schemas.sorting import FlowRunSort

    require_server()
    with get_client(sync_client=True) as client:
        for row in rows:
            named = FlowRunFilter(name=FlowRunFilterName(any_=[f"refresh {row['Site']}"]))
            runs = client.read_flow_runs(
                flow_run_filter=named, sort=FlowRunSort.START_TIME_DESC, limit=1
            )
            row["Last run"] = str(runs[0].state_name) if runs else "none"
