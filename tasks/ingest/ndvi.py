"""The NDVI stage. NDVI is optional, so whatever goes wrong here is a finding, not a failure."""

import hashlib
import logging
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any, cast

import pandas as pd
from prefect import task
from prefect.client.schemas.objects import State

from slopecast.models.findings import Finding, findings_table
from slopecast.storage.errors import InputError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.ndvi import files
from slopecast.storage.sources.ndvi.archive import Archive, Progress
from slopecast.storage.sources.ndvi.patch import MAX_TOTAL_PIXELS, Patch, count_pixels
from slopecast.storage.sources.ndvi.region import Region
from slopecast.storage.sources.ndvi.remote import update_from_services, wanted_slots
from slopecast.storage.sources.ndvi.report import finding
from slopecast.storage.store.store import Outputs, Store
from slopecast.tasks.runtime.keys import result_key
from slopecast.tasks.runtime.progress import with_progress
from slopecast.tasks.runtime.stage import TASK_OPTIONS, finished

_COLUMNS = {
    "date": "datetime64[us]",
    "ndvi": "float64",
    "valid_fraction": "float64",
    "available_on": "datetime64[us]",
}
# The settings that decide what is read from a file. The others apply to the stored patches.
_READING = {"path", "date_format", "first_band_date", "composite_days"}


def load_ndvi(store: Store, source: NdviSource, start: date, clock: date) -> Outputs:
    """Monthly NDVI over the landslide."""
    return cast(Outputs, _load(store, source, start, clock, return_state=True).result())


@task(name="load-ndvi", **TASK_OPTIONS)
def _load(store: Store, source: NdviSource, start: date, clock: date) -> State[Outputs]:
    return finished(*ndvi_outputs(store, source, start, clock, with_progress))


def _quietly(items: Iterable[Any], _total: int, _description: str) -> Iterable[Any]:
    return items


def ndvi_outputs(
    store: Store, source: NdviSource, start: date, clock: date, progress: Progress = _quietly
) -> tuple[Outputs, bool]:
    """The work of `load_ndvi`, which needs no Prefect server, and whether it was reused."""
    try:
        roi = _content(source.roi)
        patches, refs, findings = _gather(store, source, roi, start, clock, progress)
        inputs = [refs, findings, roi, source, start, clock, store.as_of]
        key = result_key("load-ndvi", __name__, inputs)
        if outputs := store.recall(key):
            return outputs, True
        from slopecast.storage.sources.ndvi.summary import summarise

        values, remarks = summarise(patches, source, clock, store.as_of)
        return store.remember(key, _complete(values, findings + remarks, patches)), False
    except InputError as error:
        check, cause = "settings", str(error)
    # Several native libraries read these files, and each has errors of its own.
    except Exception as error:
        logging.getLogger(__name__).exception("NDVI could not be read")
        check, cause = "unexpected", f"Reading NDVI failed ({type(error).__name__}); see the log."
    failure = finding(check, "error", f"{cause} The run goes on without NDVI.")
    return {name: store.put(value) for name, value in _complete({}, [failure], []).items()}, False


def _gather(
    store: Store, source: NdviSource, roi: Any, start: date, clock: date, progress: Progress
) -> tuple[list[Patch], list[Any], list[Finding]]:
    """The patches, what identifies them in a key, and what went wrong."""
    refs: list[Any] = []
    patches, findings = [], []
    if source.path:
        reading = [roi, source.model_dump(include=_READING), _content(source.band_dates)]
        archive = Archive(store, result_key("ndvi-files", files.__name__, reading))
        findings += files.update_from_files(archive, source, progress)
        patches += _within_limit(archive.patches)
        refs.append(archive.save())
    if source.source:
        # Keyed on the ROI alone: what a service gave stays true when slopecast is upgraded.
        archive = Archive(store, f"ndvi-services-{hashlib.sha256(repr(roi).encode()).hexdigest()}")
        slots = wanted_slots(source, start, clock, patches)
        region = Region(source.roi, _bounds(store, source, roi))
        fetched, remarks = update_from_services(archive, slots, region, source, progress)
        patches = _within_limit(patches + fetched)
        findings += remarks
        refs.append([archive.save(), len(fetched)])
    return patches, refs, findings


def _bounds(store: Store, source: NdviSource, roi: Any) -> list[float]:
    if not isinstance(source.roi, str):
        return source.roi
    key = result_key("ndvi-bounds", __name__, roi)
    if not (outputs := store.recall(key)):
        from slopecast.storage.sources.ndvi.roi import Roi

        outputs = store.remember(key, {"bounds": Roi(source.roi).shape.bounds})
    return list(store.get(outputs["bounds"]))


def _within_limit(patches: list[Patch]) -> list[Patch]:
    if count_pixels(patches) > MAX_TOTAL_PIXELS:
        raise InputError(
            f"The rasters hold over {MAX_TOTAL_PIXELS:,} pixels of the ROI. "
            "Draw a smaller `roi`, or narrow `path`."
        )
    return patches


def _content(setting: Any) -> Any:
    """What a setting stands for: itself, or the bytes of the file that it names."""
    if not isinstance(setting, str):
        return setting
    file = Path(setting)
    projection = file.with_suffix(".prj")
    try:
        content = file.read_bytes() + (projection.read_bytes() if projection.exists() else b"")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Correct its path under `[ndvi]`.") from None
    return hashlib.sha256(content).hexdigest()


def _complete(
    values: dict[str, Any], findings: list[Finding], patches: list[Patch]
) -> dict[str, Any]:
    if "ndvi" not in values and not any(each.severity == "error" for each in findings):
        message = (
            "No NDVI composite was found for the record's dates, so the run goes on without "
            "NDVI. Check that `path` takes in the NDVI layer."
        )
        findings = [*findings, finding("files", "error", message)]
    names = list(dict.fromkeys(patch.file_name for patch in patches))
    return {
        "ndvi": pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS),
        "findings": findings_table(findings),
        "files": names if len(names) <= 3 else [names[0], f"{len(names) - 2} more", names[-1]],
    } | values
