"""Record a person's decision on a raised level."""

from typing import Annotated

from prefect import flow, get_run_logger
from pydantic import Field

from slopecast.tasks.alerts.messages import decision_summary
from slopecast.tasks.alerts.telling import record_decision, tell

from .parameters import SitePath, open_run


@flow(name="acknowledge", flow_run_name="acknowledge {station}")
def acknowledge(
    site: SitePath,
    station: Annotated[str, Field(description="The station, as the bulletin names it.")],
    by: Annotated[str, Field(description="Your name.")],
    note: Annotated[str, Field(description="What you found or did. It is kept for good.")],
    stand_down: Annotated[
        bool, Field(description="Also lower the level, until new readings raise it.")
    ] = False,
) -> None:
    """Say that you have seen a station's level, which stops the repeats of an alarm."""
    settings, store = open_run(site)
    decision = record_decision(store, settings, station, by, note, stand_down)
    get_run_logger().info("%s", decision_summary(decision))
    tell(store)
