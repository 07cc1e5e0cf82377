"""What a run says while it works: its log, and progress bars on the terminal and in the UI."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from prefect import get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.context import FlowRunContext
from tqdm import tqdm

Item = TypeVar("Item")

_UI_UPDATES = 20


def in_flow() -> bool:
    """Whether a Prefect flow is running. The Python API runs the same stages without one."""
    return FlowRunContext.get() is not None


def run_logger() -> Any:
    """The log of the flow or task that is running, or else slopecast's own."""
    return get_run_logger() if in_flow() else logging.getLogger("slopecast")


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items, and show what share of `total` is done. It needs a running flow."""
    if not total:
        return
    artifact = create_progress_artifact(0.0, description=description)
    # `disable=None` keeps the bar out of log files.
    for done, item in enumerate(tqdm(items, description, total, leave=False, disable=None), 1):
        yield item
        if done == total or done % max(total // _UI_UPDATES, 1) == 0:
            update_progress_artifact(artifact, 100 * done / total)  # type: ignore[arg-type]
