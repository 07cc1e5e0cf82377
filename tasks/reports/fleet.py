"""One page and one artifact for all sites."""

from datetime import UTC, datetime

from prefect import get_run_logger, task

from slopecast.storage.errors import InputError
from slopecast.storage.site.file import open_site, site_file, store_root
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.stage import TASK_OPTIONS

from .artifacts import escape, markdown_artifact
from .bulletin.fleet import fleet_index, fleet_summary


@task(name="report-fleet", **TASK_OPTIONS)
def report_fleet(paths: list[str], failures: dict[str, str]) -> None:
    sites, now = [], datetime.now(UTC)
    for path in paths:
        try:
            sites.append(open_site(path))
        except InputError:
            continue  # It is among the failures.
    failed = [f"- **Failed:** {escape(path)}: {escape(why)}" for path, why in failures.items()]
    markdown_artifact("fleet", "\n".join([*failed, "", fleet_summary(sites, now)]), "All sites")
    if sites:
        root = Store(store_root(site_file(paths[0])))
        root.write("index.html", fleet_index(sites, now).encode())
        get_run_logger().info("The fleet's index is %s/index.html", root.url)
