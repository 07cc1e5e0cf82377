"""What a run over many sites shows: the index, and an artifact that links to it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import pandas as pd
from prefect import get_run_logger, task

from slopecast.storage.errors import InputError
from slopecast.storage.site.file import site_file, store_root
from slopecast.storage.store.links import index_address, page_address
from slopecast.tasks.runtime.stage import TASK_OPTIONS

from .artifacts import markdown_artifact
from .index import IndexRow, known_sites, most_urgent_first
from .markdown import Link, escape, markdown_table
from .pages import rewrite_index
from .wording import BLANK, moment


@task(name="report-fleet", **TASK_OPTIONS)
def report_fleet(paths: list[str], failures: dict[str, str]) -> None:
    """Rewrite the index of each store that these sites use, and list the `failures` by path."""
    now, roots = datetime.now(UTC), set()
    for path in paths:
        with suppress(InputError):  # It is among the failures.
            roots.add(store_root(site_file(path)))
    sites = {root: found for root in sorted(roots) if (found := known_sites(root, now))}
    for root in sites:
        rewrite_index(root, now)
        get_run_logger().info("The index is %s", index_address(root))
    parts = [
        *dict.fromkeys(f"**{Link('Open the index', index_address(root))}**" for root in sites),
        "\n".join(f"- **Failed:** {escape(path)}: {escape(why)}" for path, why in failures.items()),
        fleet_summary([site for found in sites.values() for site in found]),
    ]
    markdown_artifact("fleet", "\n\n".join(parts), "All sites, with a link to the index")


def fleet_summary(sites: Sequence[IndexRow]) -> str:
    """A table in Markdown, the most urgent site first."""
    cells = [
        (
            Link(site.name + " (synthetic data)" * site.is_synthetic, page_address(site.store)),
            site.level + (" (refresh failed)" if site.failure else ""),
            moment(site.status.reading_time) if site.status else BLANK,
            site.reason,
        )
        for site in most_urgent_first(sites)
    ]
    return markdown_table(pd.DataFrame(cells, columns=["Site", "Level", "Last reading", "Reason"]))
