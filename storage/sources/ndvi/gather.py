"""Collect the patches that a site's `[ndvi]` section calls for, from its files and its services."""

import hashlib
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from slopecast.models.findings import Finding
from slopecast.storage.errors import InputError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.store.store import Store

from .archive import Archive, Progress
from .continuation import continued_months, ended_months, update_scenes
from .modis import OVERLAP_START, handover_day
from .patch import MAX_TOTAL_PIXELS, Patch, count_pixels
from .remote import update_from_services, wanted_composites
from .roi import Roi
from .schedule import record_span
from .user_rasters import update_from_files

# The settings that decide what is read from a file. The others apply to the stored patches.
_READING_SETTINGS = {"path", "date_format", "first_band_date", "composite_days"}


@dataclass
class Gathered:
    """The patches, and what went wrong in getting them."""

    roi: Roi
    # The box, or a digest of the vector file.
    roi_content: Any
    # Stands for the patches in a stage's key.
    identity: list[Any] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    # From Sentinel-2, with the last days of the months that they are to give.
    scenes: list[Patch] = field(default_factory=list)
    continued_months: list[date] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def gather_patches(
    store: Store, source: NdviSource, start: date, clock: date, code_key: str, progress: Progress
) -> Gathered:
    """Read the files that changed, and fetch the composites that the store lacks.

    `start` and `clock` are the first and last day of the site's record. `code_key` changes with
    the code that reads files, and they are then read again.
    """
    roi_content, roi = _content_of(source.roi), Roi(source.roi)
    gathered = Gathered(roi, roi_content, identity=[roi_content])
    if source.path:
        settings = source.model_dump_json(include=_READING_SETTINGS)
        key = _store_key(
            "ndvi-files", [code_key, roi_content, settings, _content_of(source.band_dates)]
        )
        archive = Archive(store, key)
        gathered.findings += update_from_files(archive, roi, source, progress)
        gathered.patches = _within_limit(archive.patches)
        gathered.identity.append(archive.save())
    if source.source:
        _add_from_services(gathered, store, source, record_span(start, clock), progress)
    return gathered


def _add_from_services(
    gathered: Gathered,
    store: Store,
    source: NdviSource,
    span: tuple[date, date],
    progress: Progress,
) -> None:
    """The archives are keyed on the ROI alone: what a service gave stays true after an upgrade."""
    first, last = span
    roi, from_files = gathered.roi, gathered.patches
    if not source.continue_with_sentinel2:
        wanted = wanted_composites(source, first, last, from_files)
    elif first < handover_day(source.satellites):
        # However short the record is, matching the sensors takes their whole overlap.
        first = min(first, OVERLAP_START)
        wanted = wanted_composites(source, first, last, from_files)
    else:
        wanted = []  # The record starts after MODIS, so there is nothing to match.
    archive = Archive(store, _store_key("ndvi-services", gathered.roi_content))
    from_modis, findings = update_from_services(archive, wanted, roi, source, progress)
    gathered.findings += findings
    gathered.patches = _within_limit(from_files + from_modis)
    gathered.identity.append([archive.save(), len(from_modis)])

    months = ended_months(first, last) if source.continue_with_sentinel2 else []
    if continued := continued_months(months, source, from_files, from_modis):
        archive = Archive(store, _store_key("ndvi-sentinel2", gathered.roi_content))
        gathered.findings += update_scenes(archive, months, roi, source, progress)
        gathered.scenes = _within_limit(
            [scene for scene in archive.patches if first <= scene.label.start <= last]
        )
        gathered.continued_months = continued
        gathered.identity.append([archive.save(), continued])


def _store_key(name: str, inputs: Any) -> str:
    return f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()}"


def _within_limit(patches: list[Patch]) -> list[Patch]:
    if count_pixels(patches) > MAX_TOTAL_PIXELS:
        raise InputError(
            f"The rasters hold over {MAX_TOTAL_PIXELS:,} pixels of the ROI. "
            "Draw a smaller `roi`, or narrow `path`."
        )
    return patches


def _content_of(setting: Any) -> Any:
    """The setting itself or, where it names a file, a digest of that file and its projection."""
    if not isinstance(setting, str):
        return setting
    file = Path(setting)
    projection = file.with_suffix(".prj")
    try:
        content = file.read_bytes() + (projection.read_bytes() if projection.exists() else b"")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Correct its path under `[ndvi]`.") from None
    return hashlib.sha256(content).hexdigest()
