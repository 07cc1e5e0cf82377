"""Fetch a source's files, with retries. Nothing is written to the store."""

from prefect import task

from slopecast.storage.sources.files import SourceFile, fetch
from slopecast.tasks.runtime.stage import TASK_OPTIONS


def fetch_files(name: str, location: str) -> list[SourceFile]:
    # The location is no argument of the task, so its credentials never reach Prefect.
    @task(name="fetch", task_run_name=f"fetch {name}", **TASK_OPTIONS)
    def run() -> list[SourceFile]:
        return fetch(location)

    return run()
