"""The alert stages: one that needs only readings, and one that adds what the forecast knows."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from slopecast.models.alerts.outlook import enrich
from slopecast.models.alerts.status import site_levels
from slopecast.models.alerts.table import alerts_table, failure_windows
from slopecast.models.findings import Finding, findings_table
from slopecast.models.record.periods import Step
from slopecast.storage.site.alerts import AlertSettings
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.stage import FindingsRef, PublishedRef, stage


@dataclass(frozen=True)
class Alerts:
    alerts: PublishedRef
    site_alerts: PublishedRef
    failure_windows: PublishedRef
    findings: FindingsRef


@stage
def raise_alerts(
    store: Store, readings: Ref, step: Step, clock: datetime, settings: AlertSettings
) -> Alerts:
    """Replay the alert rules over the readings, up to the record's clock."""
    alerts = alerts_table(store.get(readings), step, pd.Timestamp(clock), settings.limits)
    stations = alerts["station"].unique()
    findings = [
        Finding(
            "alerts",
            "unknown station",
            "warning",
            f"`[alerts.stations]` names {name}, which has no readings, so its settings are not "
            f"used. The stations are {', '.join(stations)}.",
        )
        for name in settings.stations
        if name not in stations
    ]
    return _stored(store, alerts, store.put(findings_table(findings)))


@stage
def enrich_alerts(store: Store, raised: Alerts, backtest: Ref, step: Step) -> Alerts:
    """Add movement beyond the issued forecast, and the chance of passing each threshold."""
    forecasts = store.get(backtest)
    issued = forecasts[forecasts["model"] == "issued"]
    return _stored(store, enrich(store.get(raised.alerts), issued, step), raised.findings)


def _stored(store: Store, alerts: pd.DataFrame, findings: Ref) -> Alerts:
    return Alerts(
        alerts=store.put(alerts),
        site_alerts=store.put(site_levels(alerts)),
        failure_windows=store.put(failure_windows(alerts)),
        findings=findings,
    )
