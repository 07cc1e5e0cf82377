"""Carry the series on with Sentinel-2 where MODIS has ended."""

from datetime import date

import pandas as pd

from slopecast.models.findings import Finding, some_of
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.http import http_session

from . import schedule
from .archive import Archive, Progress
from .modis import OVERLAP_START, handover_day
from .patch import Patch, ndvi_finding
from .roi import Roi
from .sentinel2 import fetch_scenes
from .service import RETRY_REMEDY, Service


def ended_months(first: date, last: date) -> list[date]:
    """The last days of the months from `first` to `last` for which Sentinel-2 may be asked."""
    ends = pd.date_range(max(first, OVERLAP_START), last, freq="ME").date
    return [end for end in ends if end < schedule.today()]


def continued_months(
    month_ends: list[date], source: NdviSource, from_files: list[Patch], from_modis: list[Patch]
) -> list[date]:
    """Those of the months that are to be taken from Sentinel-2.

    They are the months from the hand-over on, and earlier ones whose composites are all overdue,
    as they would be after a satellite's failure. A month with rasters of the user's is left alone.
    """
    in_files, in_modis = (
        {patch.label.start.replace(day=1) for patch in patches}
        for patches in (from_files, from_modis)
    )
    due_by = schedule.today() - schedule.publication_lag(source)
    return [
        end
        for end in month_ends
        if (first := end.replace(day=1)) not in in_files
        and (first >= handover_day(source.satellites) or (first not in in_modis and end <= due_by))
    ]


def update_scenes(
    archive: Archive, month_ends: list[date], roi: Roi, source: NdviSource, progress: Progress
) -> list[Finding]:
    """Add the months' new scenes to the archive. Gives a finding if the service failed."""
    settings = source.services
    with http_session(settings.retries, settings.backoff_s, settings.connections) as http:
        service = Service("Planetary Computer", settings, http)
        archive.extend(fetch_scenes(service, roi, month_ends, set(archive.entries), progress))
    message = (
        f"{service.name} failed to give Sentinel-2 scenes: {some_of(sorted(service.faults))}. "
        f"The run uses the {len(archive.patches)} that are stored. {RETRY_REMEDY}"
    )
    return [ndvi_finding("service", "warning", message)] if service.faults else []
