"""Bring the archive up to date from the services, fetching only the composites that it lacks.

A stored composite is never fetched again, so a later reprocessing does not change the past.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

import pandas as pd

from slopecast.models.findings import Finding, some_of
from slopecast.storage.site.ndvi import NdviSource

from .archive import Archive, Entry, Progress
from .patch import MAX_TOTAL_PIXELS, Patch, count_pixels
from .region import Region
from .report import finding
from .schedule import MODIS_DAYS, Slot, modis_slots

# A killed run loses no more than this many replies.
_SAVE_EVERY = 100


def wanted_slots(source: NdviSource, start: date, clock: date, local: list[Patch]) -> list[Slot]:
    """The composites of the record's months that can exist by now, and that no file holds."""
    # The first forecast uses a month from before the first reading.
    first = (pd.Period(start, "M") - 2).start_time.date()
    newest = datetime.now(UTC).date() - timedelta(MODIS_DAYS)
    last = min(pd.Period(clock, "M").end_time.date(), newest)
    in_files = {_slot(patch) for patch in local if patch.label.layer == "ndvi"}
    return [slot for slot in modis_slots(source, first, last) if slot not in in_files]


def update_from_services(
    archive: Archive, slots: list[Slot], region: Region, source: NdviSource, progress: Progress
) -> tuple[list[Patch], list[Finding]]:
    """The patches of those slots that are stored or could be fetched, and any faults."""

    def lacking() -> list[Slot]:
        return [slot for slot in slots if str(slot) not in archive.entries]

    names = ["Planetary Computer"] if source.source == "planetary-computer" else []
    if source.source == "ornl" or source.services.fill_gaps:
        names.append("ORNL")
    faults = []
    for name in names:
        if missing := lacking():
            from . import ornl, planetary
            from .service import Service

            service = Service(name, source.services)
            with service.session:
                client = ornl if name == "ORNL" else planetary
                _keep(archive, client.fetch(service, region, missing, progress))
            if service.faults:
                faults.append(f"{name} failed: {some_of(sorted(set(service.faults)))}.")
    stored = [archive.entries.get(str(slot), Entry()) for slot in reversed(slots)]
    patches = [patch for entry in stored for patch in entry.patches]
    return patches, [_outage(" ".join(faults), lacking(), patches)] if faults else []


def _keep(archive: Archive, replies: Iterable[list[Patch]]) -> None:
    pixels = count_pixels(archive.patches)
    for count, patches in enumerate(replies, 1):
        composites = defaultdict(list)
        for patch in patches:
            composites[str(_slot(patch))].append(patch)
        pixels += count_pixels(patches)
        for name, layers in composites.items():
            archive.entries.setdefault(name, Entry(layers))
        if pixels > MAX_TOTAL_PIXELS:
            break  # The caller refuses an archive of this size.
        if count % _SAVE_EVERY == 0:
            archive.save()


def _outage(faults: str, lacking: list[Slot], patches: list[Patch]) -> Finding:
    if not lacking:
        return finding("service", "note", f"{faults} ORNL gave all that was missing.")
    remedy = "The next refresh tries again; if this lasts, check the network and `[ndvi.services]`."
    if not patches:
        return finding("service", "error", f"{faults} No composite is stored yet. {remedy}")
    newest = max(patch.label.start for patch in patches)
    kept = f"The run uses the stored composites, up to {newest}, and lacks {some_of(lacking)}."
    return finding("service", "warning", f"{faults} {kept} {remedy}")


def _slot(patch: Patch) -> Slot:
    return Slot(patch.label.start, patch.label.product)
