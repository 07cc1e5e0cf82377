"""Bring an archive up to date from the MODIS services, fetching only the composites that it lacks.

A stored composite is never fetched again, so a later reprocessing does not change the past.
"""

from collections import defaultdict
from datetime import date, timedelta

from slopecast.models.findings import Finding, some_of
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.http import http_session

from . import ornl, planetary, schedule
from .archive import Archive, ArchiveEntry, Progress
from .modis import COMPOSITE_DAYS, CompositeId, composite_ids
from .patch import Patch, ndvi_finding
from .roi import Roi
from .service import RETRY_REMEDY, Service


def wanted_composites(
    source: NdviSource, first: date, last: date, from_files: list[Patch]
) -> list[CompositeId]:
    """The composites from `first` to `last` that can exist by now, and that no file holds."""
    last = min(last, schedule.today() - timedelta(COMPOSITE_DAYS))
    in_files = {_composite_of(patch) for patch in from_files if patch.label.layer == "ndvi"}
    return sorted(set(composite_ids(source.satellites, first, last)) - in_files, reverse=True)


def update_from_services(
    archive: Archive,
    wanted: list[CompositeId],
    roi: Roi,
    source: NdviSource,
    progress: Progress,
) -> tuple[list[Patch], list[Finding]]:
    """The patches of the wanted composites, oldest first, and a finding if a service failed."""

    def missing() -> list[CompositeId]:
        return [composite for composite in wanted if str(composite) not in archive.entries]

    settings, failures = source.services, []
    names = ["Planetary Computer"] if source.source == "planetary-computer" else []
    if source.source == "ornl" or settings.fill_gaps:
        names.append("ORNL")
    for name in names:
        if missing():
            fetch = ornl.fetch_composites if name == "ORNL" else planetary.fetch_composites
            with http_session(settings.retries, settings.backoff_s, settings.connections) as http:
                service = Service(name, settings, http)
                archive.extend(map(_by_composite, fetch(service, roi, missing(), progress)))
            if service.faults:
                failures.append(f"{name} failed: {some_of(sorted(service.faults))}.")
    entries = [archive.entries.get(str(composite), ArchiveEntry()) for composite in wanted[::-1]]
    patches = [patch for entry in entries for patch in entry.patches]
    return patches, [_outage(" ".join(failures), missing(), patches)] if failures else []


def _by_composite(patches: list[Patch]) -> dict[str, list[Patch]]:
    composites = defaultdict(list)
    for patch in patches:
        composites[str(_composite_of(patch))].append(patch)
    return composites


def _outage(failures: str, missing: list[CompositeId], patches: list[Patch]) -> Finding:
    if not missing:
        return ndvi_finding("service", "note", f"{failures} ORNL gave all that was missing.")
    if not patches:
        return ndvi_finding(
            "service", "error", f"{failures} No composite is stored yet. {RETRY_REMEDY}"
        )
    newest = max(patch.label.start for patch in patches)
    outcome = f"The run uses the stored composites, up to {newest}, and lacks {some_of(missing)}."
    return ndvi_finding("service", "warning", f"{failures} {outcome} {RETRY_REMEDY}")


def _composite_of(patch: Patch) -> CompositeId:
    return CompositeId(patch.label.start, patch.label.product)
