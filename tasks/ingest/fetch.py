"""Wait for a site's sources, and fetch their files. Nothing is written to the store."""

import time

from prefect import get_run_logger, task

from slopecast.storage.site.file import Site, site_file
from slopecast.storage.sources import landing
from slopecast.storage.sources.files import SourceFile, fetch
from slopecast.tasks.runtime.stage import TASK_OPTIONS, finished, run_task

# A logger that appends every few seconds never rests, and its site must still be refreshed.
_LONGEST_WAIT_S = 600.0


@task(name="look-at-sources", **TASK_OPTIONS)
def look_at_sources(site: Site, path: str, wait_for_rest: bool) -> str:
    """The sources' signature. It is taken before they are read, so no later change is missed."""
    locations = landing.locations(site, site_file(path))
    give_up_at = time.monotonic() + _LONGEST_WAIT_S
    while wait_for_rest and time.monotonic() < give_up_at:
        if (remaining_s := site.schedule.settle_s - landing.seconds_at_rest(locations)) <= 0:
            break
        get_run_logger().info("A source may still be being written. Waiting %.0f s.", remaining_s)
        time.sleep(remaining_s)
    return landing.joint_signature(locations)


def fetch_files(name: str, location: str) -> list[SourceFile]:
    """The files at a location, with retries. `name` is the source's, for the Prefect UI."""
    # The location is no input of the task, so its credentials never reach Prefect.
    return run_task(f"fetch {name}", lambda: finished(fetch(location)))
