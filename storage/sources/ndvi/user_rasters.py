"""Bring an archive up to date with the rasters at `path`, reading only those that changed."""

from collections import defaultdict
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from slopecast.models.findings import Finding, some_of
from slopecast.storage.addresses import shown
from slopecast.storage.errors import InputError, RunError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.files import (
    FileInfo,
    file_version,
    is_http,
    list_files,
    signature,
    source_errors,
)

from .archive import Archive, ArchiveEntry, Progress
from .formats import read_raster
from .patch import MAX_TOTAL_PIXELS, UnusableRasterError, count_pixels, ndvi_finding
from .rasters import gdal_session
from .roi import Roi

_SUFFIXES = ".tif", ".tiff", ".nc", ".nc4", ".hdf"


def update_from_files(
    archive: Archive, roi: Roi, source: NdviSource, progress: Progress
) -> list[Finding]:
    """Give the archive one entry for each raster at `source.path`, and report the unusable ones.

    A file that has gone bad keeps its earlier patches. So do all, if `path` cannot be listed.
    """
    try:
        file_system, versions = _list_rasters(str(source.path))
    except RunError as error:
        outcome = (
            "uses what was read before" if archive.patches else "goes on without these rasters"
        )
        return [ndvi_finding("files", "error", f"{error} The run {outcome}.")]
    archive.entries = {path: archive.entries.get(path, ArchiveEntry()) for path in versions}
    if changed := {
        path: version
        for path, version in versions.items()
        if archive.entries[path].version != version
    }:
        _read_into(archive, changed, file_system, roi, source, progress)
    return _problems(archive)


def _list_rasters(location: str) -> tuple[AbstractFileSystem | None, dict[str, str]]:
    """The file system, or None for HTTP, and each raster's version by its path without secrets."""
    if is_http(location):
        file_system, versions = None, {shown(location): signature(location)}
    else:
        with source_errors(location):
            file_system, listing = list_files(location)
        versions = {info["name"]: _version(file_system, info) for info in listing.values()}
    if rasters := {path: versions[path] for path in versions if path.lower().endswith(_SUFFIXES)}:
        return file_system, rasters
    raise InputError(
        f"There is no {', '.join(_SUFFIXES)} file at {shown(location)}. Correct `path`."
    )


def _version(file_system: AbstractFileSystem, info: FileInfo) -> str:
    """On a disk, a file beside a raster may give its position, CRS or nodata value."""
    sidecars = Path(f"{info['name']}.aux.xml"), Path(info["name"]).with_suffix(".tfw")
    is_local = isinstance(file_system, LocalFileSystem)
    times = [sidecar.stat().st_mtime_ns for sidecar in sidecars if is_local and sidecar.exists()]
    return str([file_version(info), times])


def _read_into(
    archive: Archive,
    versions: dict[str, str],
    file_system: AbstractFileSystem | None,
    roi: Roi,
    source: NdviSource,
    progress: Progress,
) -> None:
    pixels = count_pixels(archive.patches)
    with gdal_session():
        for path in progress(versions, len(versions), "Reading NDVI rasters"):
            earlier = archive.entries[path].patches
            try:
                entry = ArchiveEntry(read_raster(path, file_system, roi, source), versions[path])
            except UnusableRasterError as error:
                entry = ArchiveEntry(earlier, versions[path], str(error))
            except RunError as error:
                # Without a version, the next run tries again.
                entry = ArchiveEntry(earlier, "", str(error).rstrip("."))
            archive.entries[path] = entry
            pixels += count_pixels(entry.patches) - count_pixels(earlier)
            if pixels > MAX_TOTAL_PIXELS:
                break  # The caller refuses an archive of this size.


def _problems(archive: Archive) -> list[Finding]:
    """One finding for each cause, however many files share it."""
    paths_by_cause = defaultdict(list)
    for path, entry in sorted(archive.entries.items()):
        if entry.problem:
            paths_by_cause[entry.problem, bool(entry.patches)].append(path)
    return [
        ndvi_finding(
            "raster",
            "warning" if archive.patches else "error",
            f"{some_of(paths)}: {problem}. The run "
            + ("uses what was read from it before." if was_read else "goes on without it."),
        )
        for (problem, was_read), paths in paths_by_cause.items()
    ]
