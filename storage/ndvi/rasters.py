"""Read the ROI's window from a GeoTIFF or NetCDF file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from .names import label_bands, layer_of
from .patch import MAX_TOTAL_PIXELS, Grid, Label, Patch, UnusableRasterError
from .roi import DEGREES, Roi
from .settings import NdviSource

DAMAGED = "it is cut short, corrupt or not the format that its name says. Download it again"

# A NetCDF file's list of variables has no position, and a raster without one gets a finding.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class OffRasterError(UnusableRasterError):
    def __init__(self) -> None:
        super().__init__(
            "the ROI lies outside it. Check that `roi` is [west, south, east, north], "
            "or narrow `path` to the tiles that hold the landslide"
        )


def gdal_session() -> Any:
    # Listing the folder at each opening would make the cost grow with the square of its files.
    return rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE")


def read_geotiff(path: str, roi: Roi, source: NdviSource, size: int, opener: Any) -> list[Patch]:
    with opened(path, "GTiff", opener) as raster:
        if _last_block_end(raster) > size:
            raise UnusableRasterError(DAMAGED)
        labels = label_bands(path, [name or "" for name in raster.descriptions], source)
        return cut_patches(raster, PurePosixPath(path).name, labels, roi, raster.crs)


def read_netcdf(path: str, roi: Roi, source: NdviSource, local_copy: str) -> list[Patch]:
    with opened(local_copy, "netCDF") as container:
        variables = [each.rpartition(":")[2] for each in container.subdatasets]
        variables = (
            variables or [container.tags(1)["NETCDF_VARNAME"]] if container.count else variables
        )
    # Beside a variable that is called NDVI, one whose name says nothing is something else.
    named = [each for each in variables if "ndvi" in each.lower()]
    patches, stored_bytes = [], 0
    for variable in variables:
        with opened(f'NETCDF:"{local_copy}":{variable}', "netCDF") as raster:
            item_bytes = np.dtype(raster.dtypes[0]).itemsize
            stored_bytes += raster.count * raster.height * raster.width * item_bytes
            if named and variable not in named and layer_of(variable) == "ndvi":
                continue
            tags = raster.tags()
            labels = label_bands(path, [variable] * raster.count, source, _times(raster, tags))
            crs = raster.crs or ("degrees_east" in tags.values() and DEGREES)
            patches += cut_patches(raster, PurePosixPath(path).name, labels, roi, crs)
    # The classic format is uncompressed, and its library reads zeros past the end of a file.
    with Path(local_copy).open("rb") as file:
        if file.read(3) == b"CDF" and file.seek(0, 2) < stored_bytes:
            raise UnusableRasterError(DAMAGED)
    return patches


def tile_name(raster: Grid) -> str:
    return f"{raster.transform[2]:.6g} {raster.transform[5]:.6g} {raster.width}x{raster.height}"


@contextmanager
def opened(path: str, driver: str, opener: Any = None) -> Iterator[Any]:
    try:
        with rasterio.open(path, driver=driver, opener=opener) as raster:
            yield raster
    except RasterioError:
        raise UnusableRasterError(DAMAGED) from None


def cut_patches(
    raster: Any, file_name: str, labels: dict[int, Label], roi: Roi, crs: Any
) -> list[Patch]:
    if not labels:
        return []
    if not crs or raster.transform.is_identity or raster.transform.is_degenerate:
        raise UnusableRasterError(
            "it has no coordinate system or position. Export it again with its georeferencing"
        )
    whole = Grid(getattr(crs, "wkt", crs), raster.transform[:6], raster.height, raster.width)
    if not (cut := roi.cut(whole)):
        raise OffRasterError
    if len(labels) * cut.grid.height * cut.grid.width > MAX_TOTAL_PIXELS:
        raise UnusableRasterError(
            f"its bands hold over {MAX_TOTAL_PIXELS:,} pixels of the ROI. Draw a smaller `roi`"
        )
    bands = raster.read([position + 1 for position in labels], window=cut.inside, masked=True)
    dtypes, scales, offsets = raster.dtypes, raster.scales, raster.offsets
    return [
        Patch(
            label,
            file_name,
            tile_name(whole),
            cut.grid,
            # Quality codes speak for themselves, whatever nodata tag their file was given.
            cut.pad(np.where(band.mask & (label.layer == "ndvi"), np.nan, band.data)),
            dtypes[position],
            scales[position],
            offsets[position],
        )
        for (position, label), band in zip(labels.items(), bands, strict=True)
    ]


def _last_block_end(raster: Any) -> int:
    block_height, block_width = raster.block_shapes[-1]
    block = f"{(raster.width - 1) // block_width}_{(raster.height - 1) // block_height}"
    return sum(
        int(raster.get_tag_item(f"BLOCK_{item}_{block}", "TIFF", raster.count) or 0)
        for item in ("OFFSET", "SIZE")
    )


def _times(raster: Any, tags: dict[str, str]) -> list[date]:
    """AppEEARS calls its calendar Julian, but counts ordinary days."""
    dimension = tags.get("NETCDF_DIM_EXTRA", "").strip("{}")
    unit, since, origin = tags.get(f"{dimension}#units", "").partition(" since ")
    if not since:
        return []
    elapsed = [float(raster.tags(band)[f"NETCDF_DIM_{dimension}"]) for band in raster.indexes]
    try:
        return list((pd.Timestamp(origin) + pd.to_timedelta(elapsed, unit=unit)).date)
    except ValueError:
        raise UnusableRasterError(
            f"its times are in `{unit} since {origin}`. Save them as days since a date"
        ) from None
