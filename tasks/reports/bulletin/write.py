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
from slopecast.storage.store.store import Outputs, Store
from slopecast.tasks.reports.artifacts import escape, markdown_artifact, markdown_table
from slopecast.tasks.runtime.stage import TASK_OPTIONS, stage
from slopecast.tasks.runtime.workers import WORKERS, in_worker

from . import facts
from .changes import changes
from .pages import render
from .published import Published
from .sections import ndvi_section, station_sections
from .wording import BLANK, moment

# The others, which are the calmest, get their displacement chart alone.
_STATIONS_CHARTED_IN_FULL = 24


@task(name="write-bulletin", **TASK_OPTIONS)
def write_bulletin(
    store: Store, site: Site, outputs: Outputs, previous: Outputs, now: datetime
) -> Outputs:
    """One HTML page that needs nothing else, and its summary as an artifact."""
    compared = {name: ref for name, ref in previous.items() if name != "bulletin"}
    details = store.get(compose_bulletin(store, site.step, outputs, compared)["details"])
    page, summary = page_and_summary(store, site, outputs, details, now)
    key = f"{site.name}-{'replay-' if store.as_of else ''}bulletin"
    markdown_artifact(key, summary, f"Bulletin of {site.name}")
    return {"bulletin": store.put(Blob(page.encode(), "html"))}


@stage
def compose_bulletin(
    store: Store, step: Step, outputs: Outputs, previous: Outputs
) -> dict[str, Any]:
    """The bulletin's charts and tables."""
    return {"details": details_of(Published(store, outputs), Published(store, previous), step)}


def details_of(published: Published, previous: Published, step: Step) -> dict[str, Any]:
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
        "outlook": next((each["outlook"] for each in stations if each["outlook"]), None),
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
    # A replay shows what would have been said on its day.
    clock = datetime.combine(store.as_of, time.max) if store.as_of else now
    status = current_status(store.get(outputs["alerts"]), clock)
    action = getattr(site.alerts.actions, status.level)
    page = render(
        "bulletin.html",
        site=site,
        status=status,
        by_station={each.station: each for each in status.stations},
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
    current = {each.station: each for each in status.stations}
    rows = []
    for station in details["stations"]:
        now, end = current[station["name"]], station["outlook"] and station["outlook"]["ends"][-1]
        forecast = f"{end['movement']} ({end['range']}) by {end['date']}" if end else BLANK
        rows.append((now.station, now.level, moment(now.reading_time), forecast, now.reason))
    head = ["Station", "Level", "Last reading", "Forecast movement, mm (80% range)", "Reason"]
    labels = " (synthetic data)" * site.synthetic
    labels += f", replayed as of {store.as_of}" if store.as_of else ""
    return "\n\n".join(
        [
            f"# {escape(site.name)}{labels}: {status.level}",
            escape(status.reason),
            f"**Action:** {escape(action)}",
            *(f"**Missing input:** {escape(each)}" for each in details["quality"]["errors"]),
            *(f"**Not used:** {escape(each)}" for each in details["quality"]["unused"]),
            "\n".join(f"- {escape(change)}" for change in details["changes"]),
            markdown_table(pd.DataFrame(rows, columns=head)),
            f"The bulletin is {escape(f'{store.url}/{store.bulletin_name}')}",
        ]
    )
