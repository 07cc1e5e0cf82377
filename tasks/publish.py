"""Publishing all that a run made in one step. Alerts go ahead of it, in `alerts/raising.py`."""

from datetime import UTC, datetime

import pandas as pd
from prefect import task

from slopecast import __version__
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Issue, Outputs, Ref, Store

from .alerts.news import queue_event, queue_news
from .alerts.raising import Raised, is_overtaken
from .reports.bulletin.draw import draw_bulletin
from .runtime.events import FORECAST_ISSUED, site_event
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
    store: Store,
    site: Site,
    raised: Raised,
    outputs: Outputs,
    issues: list[Issue],
    sources_signature: str,
) -> None:
    """Publish a refresh and its news in one step. Alerts of data that landed meanwhile stay."""
    previous, keys_used = _previous_refresh(store, outputs), store.put(sorted(store.used_keys))
    with store.editing() as manifest:
        newer_alerts = {}
        if not store.as_of and manifest.raised_alerts != raised.alerts.alerts:
            names = dict(refs_of_type(PublishedRef, [raised.alerts]))
            newer_alerts = {name: manifest.published[name] for name in names}
        if manifest.ahead.get("readings") == outputs["readings"]:
            manifest.ahead = {}
        # A table of the last refresh that this one did not make, such as `ndvi`, is withdrawn.
        for name in manifest.refreshes[-1].keys() - outputs.keys() if manifest.refreshes else ():
            manifest.published.pop(name, None)
        manifest.add("refresh", outputs | newer_alerts, keys_used)
        manifest.refreshes = [previous, outputs] if previous else [outputs]
        manifest.sources_signature, manifest.refresh_read_at = sources_signature, raised.read_at
        # A run that began after this one read its data may have found newer data unusable.
        if manifest.failure and not is_overtaken(raised.read_at, manifest.failure.started_at):
            manifest.failure = None
        for issue in issues[len(manifest.issues) :]:
            payload = {"origin": str(issue.origin), "revision": issue.revision}
            queue_event(manifest, site_event(FORECAST_ISSUED, site.name, payload))
        manifest.issues = issues
        if not store.as_of:
            queue_news(manifest, store, site, datetime.now(UTC))


def _previous_refresh(store: Store, outputs: Outputs) -> Outputs:
    """What the last refresh that had other readings or another forecast published."""
    for earlier in reversed(store.manifest().refreshes):
        if any(earlier[name] != outputs.get(name) for name in ("readings", "forecast")):
            return earlier
    return {}
