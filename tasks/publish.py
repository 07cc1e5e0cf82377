"""Publishing: alerts as soon as they are raised, and everything else in one step at the end."""

from datetime import UTC, datetime

import pandas as pd
from prefect import get_run_logger, task

from slopecast import __version__
from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.status import current_status, passed_between
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Issue, Outputs, Ref, Store

from .alerts.levels import Alerts
from .pipeline import Readings
from .reports.bulletin.draw import draw_bulletin
from .reports.pages import rewrite_pages
from .runtime.events import ALERT_CHANGED, DATA_STALE, FORECAST_ISSUED, announce
from .runtime.stage import TASK_OPTIONS, ChecksRef, FindingsRef, PublishedRef, refs_of_type

_SEVERITIES = ["error", "warning", "note"]


def collect_outputs(store: Store, *results: object) -> Outputs:
    """All that these stages' results publish, by name. Of two with one name, the later counts.

    Their findings become one table, the gravest first, and so do their checks.
    """
    findings, checks = (
        pd.concat([store.get(ref) for _, ref in refs_of_type(kind, results)], ignore_index=True)
        for kind in (FindingsRef, ChecksRef)
    )
    findings = findings.sort_values(
        "severity", key=lambda column: column.map(_SEVERITIES.index), kind="stable"
    )
    reports = {"findings": store.put(findings), "checks": store.put(checks)}
    return dict(refs_of_type(PublishedRef, results)) | reports


@task(name="publish-alerts", **TASK_OPTIONS)
def publish_alerts(store: Store, site: Site, raised: Alerts, readings: Readings) -> None:
    """Publish new alerts ahead of any training, with all that the bulletin needs beside them."""
    if store.as_of:
        return
    if store.manifest().raised_alerts != raised.alerts:
        with store.editing() as manifest:
            manifest.published |= collect_outputs(store, readings, raised)
            manifest.raised_alerts = raised.alerts
        rewrite_pages(store, datetime.now(UTC))
    # The forecast may yet add to a level, so a fall is not certain until the end of the run.
    _announce_levels(store, site, readings.table, only_rises=True)


def with_bulletin(store: Store, site: Site, *results: object) -> Outputs:
    """All that these stages' results publish, and the bulletin's charts that are drawn from it."""
    outputs = collect_outputs(store, *results)
    return outputs | {"bulletin": draw_bulletin(store, site.step, outputs)}


def issues_including(store: Store, forecast: Ref, provenance: Outputs) -> list[Issue]:
    """The forecasts issued so far, and this one if it is new. A replay issues nothing."""
    issues, origins = store.manifest().issues, store.get(forecast)["origin"]
    if store.as_of or origins.empty:
        return issues
    origin = origins.iloc[0].date()
    earlier = [issue for issue in issues if issue.origin == origin]
    if earlier and earlier[-1].forecast == forecast:
        return issues
    issue = Issue(
        origin=origin,
        revision=len(earlier) + 1,
        issued_at=datetime.now(UTC),
        version=__version__,
        forecast=forecast,
        inputs=provenance,
    )
    return [*issues, issue]


@task(name="publish", **TASK_OPTIONS)
def publish_refresh(
    store: Store, site: Site, outputs: Outputs, issues: list[Issue], sources_signature: str
) -> None:
    """Publish a refresh in one step, and then announce its forecast, its levels and stale data."""
    previous = _previous_refresh(store, outputs)
    with store.editing() as manifest:
        new_issues = issues[len(manifest.issues) :]
        # A table of the last refresh that this one did not make, such as `ndvi`, is withdrawn.
        for name in manifest.refreshes[-1].keys() - outputs.keys() if manifest.refreshes else ():
            manifest.published.pop(name, None)
        manifest.add("refresh", outputs, store.put(sorted(store.used_keys)))
        manifest.issues = issues
        manifest.refreshes = [previous, outputs] if previous else [outputs]
        manifest.sources_signature = sources_signature
    rewrite_pages(store, datetime.now(UTC))
    if store.as_of:
        return
    for issue in new_issues:
        announce(
            FORECAST_ISSUED, site.name, {"origin": str(issue.origin), "revision": issue.revision}
        )
    _announce_levels(store, site, outputs["readings"], only_rises=False)
    status = current_status(store.get(outputs["alerts"]), datetime.now(UTC))
    if status.stale:
        get_run_logger().warning("%s is stale. %s", site.name, status.reason)
        announce(DATA_STALE, site.name, {"reason": status.reason, "last_level": status.last_level})


def _previous_refresh(store: Store, outputs: Outputs) -> Outputs:
    """What the last refresh that had other readings or another forecast published."""
    for earlier in reversed(store.manifest().refreshes):
        if any(earlier[name] != outputs.get(name) for name in ("readings", "forecast")):
            return earlier
    return {}


def _announce_levels(store: Store, site: Site, readings: Ref, only_rises: bool) -> bool:
    """Events are noted in the store after they are sent: one may be repeated, but not lost."""
    manifest = store.manifest()
    if not store.has(manifest.published["alerts"]):
        return False
    alerts = store.table("alerts")
    rows = alerts.groupby("station", observed=True).tail(1)
    if only_rises and manifest.refreshes and store.has(earlier := manifest.refreshes[-1]["alerts"]):
        rows = pd.concat(
            [passed_between(store.get(earlier), alerts, lambda: store.get(readings)), rows]
        )
    changed: dict[str, str] = {}
    for row in rows.itertuples():
        before = (manifest.announced_levels | changed).get(row.station, "unknown")
        rose = LEVELS.index(row.level) > max(LEVELS.index(before), LEVELS.index("normal"))
        if rose or (row.level != before and not only_rises):
            changed[row.station] = row.level
            payload = {"station": row.station, "level": row.level, "previous_level": before}
            payload |= {"date": f"{row.level_time:%Y-%m-%d}", "reason": row.reason}
            announce(ALERT_CHANGED, site.name, payload, level=row.level)
    if changed:
        with store.editing() as manifest:
            manifest.announced_levels |= changed
    return bool(changed)
