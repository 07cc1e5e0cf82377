"""Refresh many sites, each apart from the others' failures."""

from contextlib import suppress
from typing import Annotated, Any

from prefect import flow, get_run_logger, task
from prefect.futures import as_completed
from prefect.task_runners import ThreadPoolTaskRunner
from pydantic import Field

from slopecast.storage.errors import InputError, RunError
from slopecast.storage.site.file import namesakes
from slopecast.tasks.alerts.raising import raise_and_publish
from slopecast.tasks.alerts.telling import tell
from slopecast.tasks.reports.fleet import report_fleet
from slopecast.tasks.runtime.logs import tidy_logs
from slopecast.tasks.runtime.progress import with_progress
from slopecast.tasks.runtime.stage import TASK_OPTIONS
from slopecast.tasks.runtime.workers import WORKERS

from .parameters import AsOf, open_run
from .refresh import refresh


@flow(name="fleet")
def fleet(
    sites: Annotated[list[str], Field(description="The site files' absolute paths.")],
    as_of: AsOf = None,
    dask_scheduler: Annotated[
        str | None,
        Field(description="A Dask scheduler's address, such as tcp://host:8786, to run them on."),
    ] = None,
) -> None:
    """Refresh every site. The run fails, after the others have finished, if any site did."""
    tidy_logs()
    failures = namesakes(sites)
    distinct = [site for site in dict.fromkeys(sites) if site not in failures]
    with _task_runner(dask_scheduler) as runner:
        # No site's alerts wait for another's training. Its refresh then finds them cached.
        for site in distinct if len(distinct) > WORKERS and not as_of else []:
            runner.submit(raise_site_alerts, {"site": site})
        futures = {
            runner.submit(refresh_site, {"site": site, "as_of": as_of}): site for site in distinct
        }
        for future in with_progress(as_completed(list(futures)), len(futures), "Sites"):
            try:
                future.result()
            except Exception as error:
                get_run_logger().error("%s failed: %s", futures[future], error)
                failures[futures[future]] = str(error)
    if not as_of:
        report_fleet(distinct, failures)
    if failures:
        listed = "\n".join(f"{site}: {reason}" for site, reason in failures.items())
        raise RunError(f"{len(failures)} of {len(sites)} sites failed.\n{listed}")


@task(name="raise-site-alerts", task_run_name="alerts {site}", **TASK_OPTIONS)
def raise_site_alerts(site: str) -> None:
    """Publish and send one site's alerts. A fault is left for its refresh to report."""
    with suppress(RunError):
        settings, store = open_run(site)
        raise_and_publish(store, settings)
        tell(store)


@task(name="refresh-site", task_run_name="refresh {site}", **TASK_OPTIONS)
def refresh_site(site: str, as_of: AsOf) -> None:
    """One site's refresh, as a task that a thread or a Dask worker can take."""
    refresh(site, as_of)


def _task_runner(dask_scheduler: str | None) -> Any:
    if not dask_scheduler:
        return ThreadPoolTaskRunner(max_workers=WORKERS)
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError('Dask is not installed. Run `pip install ".[dask]"`.') from None
    return DaskTaskRunner(address=dask_scheduler)
