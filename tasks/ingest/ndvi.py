"""The NDVI stage. NDVI is optional, so whatever goes wrong here is a finding, not a failure."""

import logging
from collections.abc import Iterable
from datetime import date
from typing import Any, cast

import pandas as pd
from prefect import task
from prefect.client.schemas.objects import State

from slopecast.models.findings import Finding, findings_table
from slopecast.storage.errors import InputError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.ndvi import gather
from slopecast.storage.sources.ndvi.archive import Progress
from slopecast.storage.sources.ndvi.patch import Patch, ndvi_finding
from slopecast.storage.sources.ndvi.summary import summarise
from slopecast.storage.store.store import Outputs, Store
from slopecast.tasks.runtime.keys import result_key
from slopecast.tasks.runtime.progress import with_progress
from slopecast.tasks.runtime.stage import TASK_OPTIONS, finished

_COLUMNS = {
    "date": "datetime64[us]",
    "ndvi": "float64",
    "valid_fraction": "float64",
    "available_on": "datetime64[us]",
    "sensor": "str",
}


def load_ndvi(store: Store, source: NdviSource, start: date, clock: date) -> Outputs:
    """Monthly NDVI over the landslide."""
    return cast(Outputs, _load(store, source, start, clock, return_state=True).result())


@task(name="load-ndvi", **TASK_OPTIONS)
def _load(store: Store, source: NdviSource, start: date, clock: date) -> State[Outputs]:
    return finished(*ndvi_outputs(store, source, start, clock, with_progress))


def _without_progress(items: Iterable[Any], _total: int, _description: str) -> Iterable[Any]:
    return items


def ndvi_outputs(
    store: Store,
    source: NdviSource,
    start: date,
    clock: date,
    progress: Progress = _without_progress,
) -> tuple[Outputs, bool]:
    """The work of `load_ndvi`, which needs no Prefect server, and whether it was reused."""
    try:
        code_key = result_key("ndvi-reading", gather.__name__, [])
        gathered = gather.gather_patches(store, source, start, clock, code_key, progress)
        inputs = [gathered.identity, gathered.findings, source, start, clock, store.as_of]
        key = result_key("load-ndvi", __name__, inputs)
        if outputs := store.recall(key):
            return outputs, True
        values, findings = summarise(gathered, source, clock, store.as_of)
        values = _complete(values, gathered.findings + findings, gathered.patches + gathered.scenes)
        return store.remember(key, values), False
    except InputError as error:
        check, cause = "settings", str(error)
    # A bug, or a native library's fault on a strange file. Neither may hold up an alert.
    except Exception as error:
        logging.getLogger(__name__).exception("NDVI could not be read")
        check, cause = "unexpected", f"Reading NDVI failed ({type(error).__name__}); see the log."
    failure = ndvi_finding(check, "error", f"{cause} The run goes on without NDVI.")
    return {name: store.put(value) for name, value in _complete({}, [failure], []).items()}, False


def _complete(
    values: dict[str, Any], findings: list[Finding], patches: list[Patch]
) -> dict[str, Any]:
    """Add the findings, the files' names, and an empty table where no month was made."""
    if "ndvi" not in values and not any(finding.severity == "error" for finding in findings):
        message = (
            "No NDVI composite was found for the record's dates, so the run goes on without "
            "NDVI. Check that `path` takes in the NDVI layer."
        )
        findings = [*findings, ndvi_finding("files", "error", message)]
    names = list(dict.fromkeys(patch.file_name for patch in patches))
    return {
        "ndvi": pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS),
        "findings": findings_table(findings),
        "files": names if len(names) <= 3 else [names[0], f"{len(names) - 2} more", names[-1]],
    } | values
