"""The alert stages: one that needs only readings, and one that adds what the forecast knows."""

from datetime import datetime
from typing import Any

import pandas as pd

from slopecast.models.alerts.outlook import enrich
from slopecast.models.alerts.status import site_levels
from slopecast.models.alerts.table import alerts_table, failure_windows
from slopecast.models.findings import Finding, findings_table
from slopecast.models.record.periods import Step
from slopecast.storage.site.alerts import AlertSettings
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.runtime.stage import stage


@stage
def raise_alerts(
    store: Store, readings: Ref, step: Step, clock: datetime, settings: AlertSettings
) -> dict[str, Any]:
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
    return _tables(alerts) | {"findings": findings_table(findings)}


@stage
def enrich_alerts(store: Store, raised: Outputs, backtest: Ref, step: Step) -> dict[str, Any]:
    """Add movement beyond the issued forecast, and the chance of passing each threshold."""
    forecasts = store.get(backtest)
    issued = forecasts[forecasts["model"] == "issued"]
    return _tables(enrich(store.get(raised["alerts"]), issued, step))


def _tables(alerts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "alerts": alerts,
        "site_alerts": site_levels(alerts),
        "failure_windows": failure_windows(alerts),
    }
