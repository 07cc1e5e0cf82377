"""Bring the archive up to date with the user's rasters, reading only those that changed."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ...models.findings import Finding
from .archive import Archive, Entry, Progress
from .patch import MAX_TOTAL_PIXELS, Patch, UnusableRasterError
from .report import finding, some_of
from .settings import NdviSource

if TYPE_CHECKING:
    from .roi import Roi

MAX_FILES = 50_000

_GEOTIFF, _HDF4 = (".tif", ".tiff"), ".hdf"
_SUFFIXES = (*_GEOTIFF, ".nc", ".nc4", _HDF4)
_STAMP_FIELDS = ("size", "mtime", "created", "ETag", "etag", "LastModified", "Last-Modified")


def update_from_files(archive: Archive, source: NdviSource, progress: Progress) -> list[Finding]:
    try:
        files, found = _list_rasters(str(source.path))
    except UnusableRasterError as error:
        kept = " The run uses what was read before." if archive.patches else ""
        return [finding("files", "error", f"{_shown(str(source.path))}: {error}.{kept}")]
    archive.entries = {path: entry for path, entry in archive.entries.items() if path in found}
    changed = [
        path for path in found if archive.entries.get(path, Entry()).stamp != _stamp(found[path])
    ]
    if changed:
        from .rasters import gdal_session
        from .roi import Roi

        roi = Roi(source.roi)
        pixels = sum(patch.values.size for patch in archive.patches)
        with gdal_session():
            for path in progress(changed, len(changed), "Reading NDVI rasters"):
                earlier = archive.entries.get(path, Entry()).patches
                entry = _read_entry(files, path, found[path], roi, source, earlier)
                archive.entries[path] = entry
                pixels += sum(each.values.size for each in entry.patches)
                pixels -= sum(each.values.size for each in earlier)
                if pixels > MAX_TOTAL_PIXELS:
                    break  # The caller refuses an archive of this size.
    return _problems(archive)


def _list_rasters(location: str) -> tuple[Any, dict[str, dict[str, Any]]]:
    try:
        files, pattern = fsspec.url_to_fs(location, use_listings_cache=False)
        if pattern.partition("?")[0].lower().endswith(_SUFFIXES) and files.isfile(pattern):
            found = {pattern: files.info(pattern)}
        elif files.isdir(pattern):
            found = files.find(pattern, detail=True)
        else:
            found = files.glob(pattern, detail=True)
    # Each fsspec backend has its own kinds of error.
    except Exception as error:
        raise UnusableRasterError(
            f"it cannot be listed ({type(error).__name__}). Check `path`, and access to it"
        ) from None
    rasters = {
        # A link's own stamp stays as it is when its target changes.
        path: _followed(files, path, info)
        for path, info in sorted(found.items())
        if (name := PurePosixPath(_shown(path)).name).lower().endswith(_SUFFIXES)
        and not name.startswith(".")
    }
    if not rasters:
        raise UnusableRasterError(
            f"no {', '.join(_SUFFIXES)} file is there. Check `path`, and that the source is up"
        )
    if len(rasters) > MAX_FILES:
        raise UnusableRasterError(
            f"{len(rasters):,} rasters are there, and the limit is {MAX_FILES:,}. Narrow `path`"
        )
    return files, rasters


def _followed(files: Any, path: str, info: dict[str, Any]) -> dict[str, Any]:
    if info.get("islink") and (target := Path(path).resolve()).exists():
        return dict(files.info(target))
    return info


def _stamp(info: dict[str, Any]) -> str:
    return " ".join(str(info.get(field, "")) for field in _STAMP_FIELDS)


def _read_entry(
    files: Any,
    path: str,
    info: dict[str, Any],
    roi: "Roi",
    source: NdviSource,
    earlier: list[Patch],
) -> Entry:
    """A file that has gone bad loses nothing: its earlier patches stay."""
    try:
        return Entry(_read(files, path, info.get("size") or 0, roi, source), _stamp(info))
    except UnusableRasterError as error:
        return Entry(earlier, _stamp(info), str(error))
    except OSError as error:
        # Without a stamp, the next run tries again.
        cause = error.strerror or type(error).__name__
        return Entry(earlier, "", f"it cannot be opened ({cause}). Check access to it")


def _read(files: Any, path: str, size: int, roi: "Roi", source: NdviSource) -> list[Patch]:
    from .rasters import read_geotiff, read_netcdf

    suffix = PurePosixPath(path).suffix.lower()
    is_local = isinstance(files, LocalFileSystem)
    if suffix in _GEOTIFF:
        return read_geotiff(path, roi, source, size, None if is_local else files)
    with TemporaryDirectory() as folder:
        local_copy = path if is_local else f"{folder}/raster{suffix}"
        if not is_local:
            files.get_file(path, local_copy)
        if suffix == _HDF4:
            from .hdf4 import read_hdf4

            return read_hdf4(path, roi, source, local_copy)
        return read_netcdf(path, roi, source, local_copy)


def _problems(archive: Archive) -> list[Finding]:
    """One finding for each cause, however many files share it."""
    paths = defaultdict(list)
    for path, entry in sorted(archive.entries.items()):
        if entry.problem:
            paths[entry.problem, bool(entry.patches)].append(_shown(path))
    return [
        finding(
            "raster",
            "warning" if archive.patches else "error",
            f"{some_of(names)}: {problem}. The run "
            + ("uses what was read from it before." if kept else "goes on without it."),
        )
        for (problem, kept), names in paths.items()
    ]


def _shown(location: str) -> str:
    """A URL's query may hold a signature."""
    return location.partition("?")[0] if location.startswith("http") else location
