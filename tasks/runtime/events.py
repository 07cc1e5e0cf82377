"""Prefect events, for users to attach automations to. A replay emits none."""

from typing import Any
from uuid import UUID, uuid4

from prefect.client.orchestration import get_client
from prefect.events import Event
from prefect.runtime import flow_run

DATA_LANDED = "slopecast.data.landed"
DATA_STALE = "slopecast.data.stale"
ALERT_CHANGED = "slopecast.alert.changed"
ALERT_ACKNOWLEDGED = "slopecast.alert.acknowledged"
FORECAST_ISSUED = "slopecast.forecast.issued"
REFRESH_FAILED = "slopecast.refresh.failed"


def site_resource_id(site: str) -> str:
    """The resource that a site's events belong to, by which automations match them."""
    return f"slopecast.site.{site}"


def site_event(
    name: str, site: str, payload: dict[str, Any], title: str = "", **labels: str
) -> dict[str, Any]:
    """An event as plain values. The feed shows `title`, and an automation can match `labels`."""
    resource = {
        "prefect.resource.id": site_resource_id(site),
        "prefect.resource.name": title or site,
    }
    run = {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}"}
    return {
        "event": name,
        "resource": resource | {f"slopecast.{label}": value for label, value in labels.items()},
        "related": [run | {"prefect.resource.role": "flow-run"}] if flow_run.id else [],
        "payload": {"site": site, **payload},
    }


def send_event(event: dict[str, Any], event_id: UUID) -> None:
    """Send an event, or raise. `emit_event` sends in the background, and hides failures."""
    content = Event.model_validate(event | {"id": event_id}).model_dump(mode="json")
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[content])


def announce(name: str, site: str) -> None:
    """Send an event that is of no use later, and so is not kept in the outbox."""
    send_event(site_event(name, site, {}), uuid4())


def newest_event_id(name: str, site: str) -> str:
    """The id of the site's newest event of this name. It is blank without one."""
    wanted = {"event": {"name": [name]}, "resource": {"id": [site_resource_id(site)]}}
    with get_client(sync_client=True) as client:
        page = client.request("POST", "/events/filter", json={"filter": wanted, "limit": 1}).json()
    return str(page["events"][0]["id"]) if page["events"] else ""
