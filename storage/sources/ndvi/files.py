"""Bring the archive up to date with the user's rasters, reading only those that changed."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from fsspec.implementations.local import LocalFileSystem

from slopecast.models.findings import Finding, some_of
from slopecast.storage.addresses import shown
from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.files import explained, is_http, list_files, signature, version

from .archive import Archive, Entry, Progress
from .patch import MAX_TOTAL_PIXELS, UnusableRasterError, count_pixels
from .report import finding

_SUFFIXES = ".tif", ".tiff", ".nc", ".nc4", ".hdf"


class RasterFile(NamedTuple):
    # Without credentials.
    path: str
    stamp: str
    # The fsspec file system; None for an HTTP address, which is the source's `path`.
    system: Any = None

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, LocalFileSystem)


def update_from_files(archive: Archive, source: NdviSource, progress: Progress) -> list[Finding]:
    try:
        found = _list_rasters(str(source.path))
    except (InputError, SourceUnavailableError) as error:
        outcome = (
            "uses what was read before" if archive.patches else "goes on without these rasters"
        )
        return [finding("files", "error", f"{error} The run {outcome}.")]
    archive.entries = {file.path: archive.entries.get(file.path, Entry()) for file in found}
    if changed := [file for file in found if archive.entries[file.path].stamp != file.stamp]:
        _read_into(archive, changed, source, progress)
    return _problems(archive)


def _list_rasters(location: str) -> list[RasterFile]:
    if is_http(location):
        found = [RasterFile(shown(location), signature(location))]
    else:
        with explained(location):
            system, listing = list_files(location)
        found = [
            RasterFile(each["name"], " ".join(version(each)), system) for each in listing.values()
        ]
    if rasters := [file for file in found if file.path.lower().endswith(_SUFFIXES)]:
        return [_with_sidecars(file) if file.is_local else file for file in rasters]
    raise InputError(
        f"There is no {', '.join(_SUFFIXES)} file at {shown(location)}. Correct `path`."
    )


def _with_sidecars(file: RasterFile) -> RasterFile:
    """A file beside a raster may give its position, CRS or nodata value."""
    sidecars = Path(f"{file.path}.aux.xml"), Path(PurePosixPath(file.path).with_suffix(".tfw"))
    times = [each.stat().st_mtime_ns for each in sidecars if each.exists()]
    return file._replace(stamp=f"{file.stamp} {times}")


def _read_into(
    archive: Archive, changed: list[RasterFile], source: NdviSource, progress: Progress
) -> None:
    from .formats import Reader
    from .rasters import gdal_session

    reader = Reader(source)
    pixels = count_pixels(archive.patches)
    with gdal_session():
        for file in progress(changed, len(changed), "Reading NDVI rasters"):
            # A file that has gone bad loses nothing: its earlier patches stay.
            earlier = archive.entries[file.path].patches
            try:
                entry = Entry(reader.read(file), file.stamp)
            except UnusableRasterError as error:
                entry = Entry(earlier, file.stamp, str(error))
            except (InputError, SourceUnavailableError) as error:
                # Without a stamp, the next run tries again.
                entry = Entry(earlier, "", str(error).rstrip("."))
            archive.entries[file.path] = entry
            pixels += count_pixels(entry.patches) - count_pixels(earlier)
            if pixels > MAX_TOTAL_PIXELS:
                break  # The caller refuses an archive of this size.


def _problems(archive: Archive) -> list[Finding]:
    """One finding for each cause, however many files share it."""
    paths = defaultdict(list)
    for path, entry in sorted(archive.entries.items()):
        if entry.problem:
            paths[entry.problem, bool(entry.patches)].append(path)
    return [
        finding(
            "raster",
            "warning" if archive.patches else "error",
            f"{some_of(names)}: {problem}. The run "
            + ("uses what was read from it before." if kept else "goes on without it."),
        )
        for (problem, kept), names in paths.items()
    ]
