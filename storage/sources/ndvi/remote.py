"""Bring an archive up to date from the services, fetching only the composites that it lacks.

A stored composite is never fetched again, so a later reprocessing does not change the past.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

import pandas as pd

from slopecast.models.findings import Finding, some_of
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.http import http_session

from . import ornl, planetary
from .archive import Archive, ArchiveEntry, Progress
from .modis import COMPOSITE_DAYS, CompositeId, composite_ids
from .patch import MAX_TOTAL_PIXELS, Patch, count_pixels, ndvi_finding
from .roi import Roi
from .service import Service

# A killed run loses no more than this many replies.
_SAVE_EVERY = 100


def wanted_composites(
    source: NdviSource, start: date, clock: date, from_files: list[Patch]
) -> list[CompositeId]:
    """The composites of the record's months that can exist by now, and that no file holds."""
    # The first forecast uses a month from before the first reading.
    first = (pd.Period(start, "M") - 2).start_time.date()
    newest = datetime.now(UTC).date() - timedelta(COMPOSITE_DAYS)
    last = min(pd.Period(clock, "M").end_time.date(), newest)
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
                _add_replies(archive, fetch(service, roi, missing(), progress))
            if service.faults:
                failures.append(f"{name} failed: {some_of(sorted(service.faults))}.")
    entries = [archive.entries.get(str(composite), ArchiveEntry()) for composite in wanted[::-1]]
    patches = [patch for entry in entries for patch in entry.patches]
    return patches, [_outage(" ".join(failures), missing(), patches)] if failures else []


def _add_replies(archive: Archive, replies: Iterable[list[Patch]]) -> None:
    pixels = count_pixels(archive.patches)
    for count, patches in enumerate(replies, 1):
        composites = defaultdict(list)
        for patch in patches:
            composites[str(_composite_of(patch))].append(patch)
        for name, layers in composites.items():
            archive.entries.setdefault(name, ArchiveEntry(layers))
        pixels += count_pixels(patches)
        if pixels > MAX_TOTAL_PIXELS:
            break  # The caller refuses an archive of this size.
        if count % _SAVE_EVERY == 0:
            archive.save()


def _outage(failures: str, missing: list[CompositeId], patches: list[Patch]) -> Finding:
    if not missing:
        return ndvi_finding("service", "note", f"{failures} ORNL gave all that was missing.")
    remedy = "The next refresh tries again; if this lasts, check the network and `[ndvi.services]`."
    if not patches:
        return ndvi_finding("service", "error", f"{failures} No composite is stored yet. {remedy}")
    newest = max(patch.label.start for patch in patches)
    outcome = f"The run uses the stored composites, up to {newest}, and lacks {some_of(missing)}."
    return ndvi_finding("service", "warning", f"{failures} {outcome} {remedy}")


def _composite_of(patch: Patch) -> CompositeId:
    return CompositeId(patch.label.start, patch.label.product)
