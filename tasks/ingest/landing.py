"""The first stage of a refresh: note what the sources look like, once they are whole."""

import time

from prefect import get_run_logger, task

from slopecast.storage.site.file import Site, site_file
from slopecast.storage.sources import landing
from slopecast.tasks.runtime.stage import TASK_OPTIONS

# A logger that appends every few seconds never rests, and its site must still be refreshed.
_LONGEST_WAIT_S = 600.0


@task(name="look-at-sources", **TASK_OPTIONS)
def look_at_sources(site: Site, path: str, wait_for_rest: bool) -> str:
    """The sources' signature. It is taken before they are read, so no later change is missed."""
    locations = landing.locations(site, site_file(path))
    give_up_at = time.monotonic() + _LONGEST_WAIT_S
    while wait_for_rest and time.monotonic() < give_up_at:
        remaining_s = site.schedule.settle_s - landing.seconds_at_rest(locations)
        if remaining_s <= 0:
            break
        get_run_logger().info("A source may still be being written. Waiting %.0f s.", remaining_s)
        time.sleep(remaining_s)
    return landing.combined([landing.look(location) for location in locations])
