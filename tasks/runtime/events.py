"""Prefect events, for users to attach notifications to. A replay emits none."""

from typing import Any

from prefect.client.orchestration import get_client
from prefect.events import Event
from prefect.runtime import flow_run

DATA_LANDED = "slopecast.data.landed"
DATA_STALE = "slopecast.data.stale"
ALERT_CHANGED = "slopecast.alert.changed"
FORECAST_ISSUED = "slopecast.forecast.issued"
REFRESH_FAILED = "slopecast.refresh.failed"


def site_resource_id(site: str) -> str:
    """The resource that a site's events belong to, by which automations match them."""
    return f"slopecast.site.{site}"


def announce(name: str, site: str, payload: dict[str, Any] | None = None, **labels: str) -> None:
    """Send an event. `labels` join its resource, where an automation can match them.

    `emit_event` sends in the background and hides failures. An alarm must not be lost that way.
    """
    resource = {"prefect.resource.id": site_resource_id(site), "prefect.resource.name": site}
    resource |= {f"slopecast.{label}": value for label, value in labels.items()}
    run = {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}"}
    event = Event.model_validate(
        {
            "event": name,
            "resource": resource,
            "related": [run | {"prefect.resource.role": "flow-run"}] if flow_run.id else [],
            "payload": {"site": site, **(payload or {})},
        }
    )
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[event.model_dump(mode="json")])
