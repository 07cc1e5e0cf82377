"""Publishing: alerts as soon as they are raised, and everything else in one step at the end."""

from datetime import datetime

import pandas as pd
from prefect import get_run_logger, task

from slopecast import __version__
from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.status import current_status, passed_between
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Issue, Outputs, Ref, Store

from .runtime.events import ALERT_CHANGED, DATA_STALE, FORECAST_ISSUED, announce
from .runtime.stage import TASK_OPTIONS

ALERT_TABLES = ("alerts", "site_alerts", "failure_windows")
_WATCH = LEVELS.index("watch")


@task(name="publish-alerts", **TASK_OPTIONS)
def publish_alerts(store: Store, site: Site, raised: Outputs, readings: Ref) -> bool:
    """Publish new alerts ahead of any training. Returns whether a level rose to watch or above."""
    if store.as_of:
        return False
    if store.manifest().raised_alerts != raised["alerts"]:
        with store.editing() as manifest:
            manifest.published |= {name: raised[name] for name in ALERT_TABLES}
            manifest.raised_alerts = raised["alerts"]
    # The forecast may yet add to a level, so a fall is not certain until the end of the run.
    return _announce_levels(store, site, readings, only_rises=True)


def with_issue(store: Store, forecast: str, inputs: Outputs, now: datetime) -> list[Issue]:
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
        issued_at=now,
        version=__version__,
        forecast=forecast,
        inputs=inputs,
    )
    return [*issues, issue]


def previous_refresh(store: Store, outputs: Outputs) -> Outputs:
    """What the last refresh that had other readings or another forecast published."""
    for earlier in reversed(store.manifest().refreshes):
        if any(earlier[name] != outputs.get(name) for name in ("readings", "forecast")):
            return earlier
    return {}


@task(name="publish", **TASK_OPTIONS)
def publish_refresh(
    store: Store, site: Site, outputs: Outputs, issues: list[Issue], signature: str, now: datetime
) -> None:
    previous = previous_refresh(store, outputs)
    with store.editing() as manifest:
        new_issues = issues[len(manifest.issues) :]
        # A table of the last refresh that this one did not make, such as `ndvi`, is withdrawn.
        for name in manifest.refreshes[-1].keys() - outputs.keys() if manifest.refreshes else ():
            manifest.published.pop(name, None)
        manifest.add("refresh", outputs, store.put(sorted(store.used)))
        manifest.issues = issues
        manifest.refreshes = [previous, outputs] if previous else [outputs]
        manifest.sources_signature = signature
    show_bulletin(store, outputs)
    if store.as_of:
        return
    for issue in new_issues:
        announce(
            FORECAST_ISSUED, site.name, {"origin": str(issue.origin), "revision": issue.revision}
        )
    _announce_levels(store, site, outputs["readings"], only_rises=False)
    status = current_status(store.get(outputs["alerts"]), now)
    if status.stale:
        get_run_logger().warning("%s is stale. %s", site.name, status.reason)
        announce(DATA_STALE, site.name, {"reason": status.reason, "last_level": status.last_level})


def show_bulletin(store: Store, outputs: Outputs) -> None:
    store.write(store.bulletin_name, store.get(outputs["bulletin"]))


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
        rose = LEVELS.index(row.level) > max(LEVELS.index(before), _WATCH - 1)
        if rose or (row.level != before and not only_rises):
            changed[row.station] = row.level
            payload = {"station": row.station, "level": row.level, "previous_level": before}
            payload |= {"date": f"{row.level_time:%Y-%m-%d}", "reason": row.reason}
            announce(ALERT_CHANGED, site.name, payload, level=row.level)
    if changed:
        with store.editing() as manifest:
            manifest.announced_levels |= changed
    return bool(changed)
