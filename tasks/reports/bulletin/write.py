"""Write a site's bulletin. Its details are reused; its headline follows the wall clock."""

from datetime import datetime, time
from typing import Any

import pandas as pd
from prefect import task

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.status import SiteStatus, current_status
from slopecast.models.record.periods import Step
from slopecast.storage.site.file import Site
from slopecast.storage.store.objects import Blob
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.reports.artifacts import (
    artifact_key,
    escape,
    markdown_artifact,
    markdown_table,
    run_title,
)
from slopecast.tasks.reports.pages import render_page
from slopecast.tasks.reports.wording import BLANK, moment
from slopecast.tasks.runtime.stage import TASK_OPTIONS, stage
from slopecast.tasks.runtime.workers import WORKERS, in_worker

from . import facts
from .changes import changes
from .published import Published
from .sections import ndvi_section, station_sections

# The others, which are the calmest, get their displacement chart alone.
_STATIONS_CHARTED_IN_FULL = 24


@task(name="write-bulletin", **TASK_OPTIONS)
def write_bulletin(
    store: Store, site: Site, outputs: Outputs, previous: Outputs, now: datetime
) -> Ref:
    """One HTML page that needs nothing else, and its summary as an artifact."""
    compared = {name: ref for name, ref in previous.items() if name != "bulletin"}
    details = store.get(compose_bulletin(store, site.step, outputs, compared))
    page, summary = page_and_summary(store, site, outputs, details, now)
    markdown_artifact(artifact_key(site, store, "bulletin"), summary, f"Bulletin of {site.name}")
    return store.put(Blob(page.encode(), "html"))


@stage
def compose_bulletin(store: Store, step: Step, outputs: Outputs, previous: Outputs) -> Ref:
    """The bulletin's charts and tables."""
    return store.put(details_of(Published(store, outputs), Published(store, previous), step))


def details_of(published: Published, previous: Published, step: Step) -> dict[str, Any]:
    """All that the page shows but its headline, as plain values. Workers draw the charts."""
    levels = published.rows("alerts").groupby("station", sort=False)["level"].last()
    names = sorted(levels.index, key=lambda name: -LEVELS.index(levels[name]))
    in_full = [(name, place < _STATIONS_CHARTED_IN_FULL) for place, name in enumerate(names)]
    unread = Published(published.store, published.outputs)
    shares = [dict(in_full[worker::WORKERS]) for worker in range(WORKERS)]
    drawing = [in_worker(station_sections, unread, share, step) for share in shares if share]
    ndvi = in_worker(ndvi_section, unread)
    drawn = {section["name"]: section for share in drawing for section in share.result()}
    stations = [drawn[name] for name in names]
    return {
        "stations": stations,
        "outlook": next((station["outlook"] for station in stations if station["outlook"]), None),
        "forecast_pending": "forecast" not in published.outputs,
        "changes": changes(published, previous),
        "drivers": facts.driver_freshness(published),
        "quality": facts.quality(published),
        "ndvi": ndvi.result(),
        "inputs": facts.provenance(published),
    }


def page_and_summary(
    store: Store, site: Site, outputs: Outputs, details: dict[str, Any], now: datetime
) -> tuple[str, str]:
    """The bulletin as HTML, and its first screen as Markdown."""
    # A replay shows what would have been said on its day.
    clock = datetime.combine(store.as_of, time.max) if store.as_of else now
    status = current_status(store.get(outputs["alerts"]), clock)
    action = getattr(site.alerts.actions, status.level)
    page = render_page(
        "bulletin.html",
        site=site,
        status=status,
        by_station={latest.station: latest for latest in status.stations},
        action=action,
        as_of=store.as_of,
        now=now,
        clock=clock,
        **details,
    )
    return page, _summary(store, site, status, action, details)


def _summary(
    store: Store, site: Site, status: SiteStatus, action: str, details: dict[str, Any]
) -> str:
    current = {latest.station: latest for latest in status.stations}
    rows = []
    for station in details["stations"]:
        now, end = current[station["name"]], station["outlook"] and station["outlook"]["ends"][-1]
        forecast = f"{end['movement']} ({end['range']}) by {end['date']}" if end else BLANK
        rows.append((now.station, now.level, moment(now.reading_time), forecast, now.reason))
    head = ["Station", "Level", "Last reading", "Forecast movement, mm (80% range)", "Reason"]
    return "\n\n".join(
        [
            f"# {escape(run_title(site, store))}: {status.level}",
            escape(status.reason),
            f"**Action:** {escape(action)}",
            *(f"**Missing input:** {escape(text)}" for text in details["quality"]["errors"]),
            *(f"**Not used:** {escape(text)}" for text in details["quality"]["unused"]),
            "\n".join(f"- {escape(change)}" for change in details["changes"]),
            markdown_table(pd.DataFrame(rows, columns=head)),
            f"The bulletin is {escape(f'{store.url}/{store.bulletin_name}')}",
        ]
    )
