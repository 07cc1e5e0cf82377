"""Hand a raster file to the reader of its format, wherever the file lies."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from slopecast.storage.errors import SourceUnavailableError
from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.sources.files import fetch, source_errors

from .hdf4 import read_hdf4
from .names import label_bands
from .netcdf import read_netcdf
from .patch import Patch, UnusableRasterError
from .rasters import DAMAGED, grid_of, open_raster, read_patches
from .roi import Roi


def read_raster(
    path: str, file_system: AbstractFileSystem | None, roi: Roi, source: NdviSource
) -> list[Patch]:
    """The ROI's window of each useful band. Without a file system, `source.path` is downloaded.

    `UnusableRasterError` lasts until the file changes. A `RunError` is worth another attempt.
    """
    if isinstance(file_system, LocalFileSystem):
        return _read_local(path, path, roi, source)
    if file_system and path.lower().endswith((".tif", ".tiff")):
        with source_errors(path):
            try:
                return _read_geotiff(path, path, roi, source, file_system)
            # GDAL cannot tell a damaged file from a broken connection.
            except UnusableRasterError as error:
                raise SourceUnavailableError(str(error)) from None
    with TemporaryDirectory() as folder:
        copy = Path(folder, "raster")
        if file_system:
            with source_errors(path):
                file_system.get_file(path, str(copy))
        else:
            copy.write_bytes(fetch(str(source.path))[0].content)
        return _read_local(path, str(copy), roi, source)


def _read_local(path: str, location: str, roi: Roi, source: NdviSource) -> list[Patch]:
    """`path` is what the user calls the file, and `location` is where it or its copy lies."""
    try:
        # The format libraries would call a file that cannot be opened corrupt.
        Path(location).open("rb").close()
    except OSError as error:
        raise SourceUnavailableError(f"{error.strerror}. Check access to it.") from None
    if path.lower().endswith(".hdf"):
        return read_hdf4(path, location, roi, source)
    if path.lower().endswith((".nc", ".nc4")):
        return read_netcdf(path, location, roi, source)
    return _read_geotiff(path, location, roi, source)


def _read_geotiff(
    path: str, location: str, roi: Roi, source: NdviSource, opener: AbstractFileSystem | None = None
) -> list[Patch]:
    size = opener.size(location) if opener else Path(location).stat().st_size
    with open_raster(location, "GTiff", opener) as raster:
        # A file that was cut short may still hold the ROI's block, but not its last one.
        height, width = raster.block_shapes[-1]
        block = f"{(raster.width - 1) // width}_{(raster.height - 1) // height}"
        tags = [f"BLOCK_{item}_{block}" for item in ("OFFSET", "SIZE")]
        if sum(int(raster.get_tag_item(tag, "TIFF", raster.count) or 0) for tag in tags) > size:
            raise UnusableRasterError(DAMAGED)
        labels = label_bands(path, [name or "" for name in raster.descriptions], source)
        name = PurePosixPath(path).name
        return read_patches(raster, grid_of(raster), name, labels, roi) if labels else []
