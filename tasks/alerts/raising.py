"""From a site's displacement to published alerts and their messages. It waits for no other run."""

from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from slopecast.models.alerts.status import passed_between
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Manifest, Ref, Store
from slopecast.tasks.pipeline import Readings, read_and_screen
from slopecast.tasks.runtime.stage import (
    FindingsRef,
    PublishedRef,
    finished,
    refs_of_type,
    run_task,
)

from .levels import Alerts, raise_alerts
from .news import queue_news


@dataclass(frozen=True)
class Raised:
    readings: Readings
    alerts: Alerts
    # When the sources were read, which tells the newer of two runs.
    read_at: datetime


def raise_and_publish(store: Store, site: Site) -> Raised:
    """Read, screen and raise. Then publish the alerts, with their news in the outbox."""
    store.manifest()  # Refuses another site's store, or a newer one, before anything is written.
    read_at = datetime.now(UTC)
    readings = read_and_screen(store, site)
    alerts = raise_alerts(store, readings.table, site.step, readings.clock, site.alerts)
    raised = Raised(readings, alerts, read_at)
    if not store.as_of:
        run_task("publish-alerts", lambda _: finished(_publish(store, site, raised)), alerts)
    return raised


def is_overtaken(read_at: datetime, published_read_at: datetime | None) -> bool:
    """Whether data that was read later is published. A time to come is that of a wrong clock."""
    return published_read_at is not None and read_at < published_read_at <= datetime.now(UTC)


def _publish(store: Store, site: Site, raised: Raised) -> Ref:
    readings, alerts = raised.readings, raised.alerts
    with store.editing() as manifest:
        if is_overtaken(raised.read_at, manifest.alerts_read_at):
            return manifest.raised_alerts
        manifest.alerts_read_at = raised.read_at
        manifest.keys_used["alerts"] = store.put(sorted(store.used_keys))
        earlier, passed = manifest.published.get("alerts"), None
        is_whole = earlier is not None and store.has(earlier)
        if manifest.raised_alerts != alerts.alerts or not is_whole:
            if earlier and is_whole:
                tables = store.get(earlier), store.get(alerts.alerts)
                passed = passed_between(*tables, lambda: store.get(readings.table))
            manifest.published.update(refs_of_type(PublishedRef, [alerts]))
            manifest.raised_alerts = alerts.alerts
        manifest.ahead = {}
        if (
            manifest.published.get("readings") != readings.table
            or "inputs" not in manifest.published
        ):
            findings = store.put(_findings(store, manifest, raised))
            manifest.ahead = {"readings": readings.table, "findings": findings}
            manifest.ahead["inputs"] = readings.inputs
        queue_news(manifest, store, site, datetime.now(UTC), passed)
    return alerts.alerts


def _findings(store: Store, manifest: Manifest, raised: Raised) -> pd.DataFrame:
    """The findings on the new readings, and what the last refresh found in its other sources."""
    refs = refs_of_type(FindingsRef, [raised.readings, raised.alerts])
    tables = [store.get(ref) for _, ref in refs]
    if (earlier := manifest.published.get("findings")) and store.has(earlier):
        tables.append(store.get(earlier).query("source not in ['displacement', 'alerts']"))
    return pd.concat(tables, ignore_index=True)
