"""Progress bars, on the terminal and in the Prefect UI."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from prefect.artifacts import create_progress_artifact, update_progress_artifact
from tqdm import tqdm

Item = TypeVar("Item")

_UI_UPDATES = 20


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    if not total:
        return
    artifact = create_progress_artifact(0.0, description=description)
    # `disable=None` keeps the bar out of log files.
    for done, item in enumerate(tqdm(items, description, total, leave=False, disable=None), 1):
        yield item
        if done == total or done % max(total // _UI_UPDATES, 1) == 0:
            update_progress_artifact(artifact, 100 * done / total)  # type: ignore[arg-type]
