"""What reading has in common for the formats that GDAL opens."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from .patch import MAX_TOTAL_PIXELS, Grid, Label, Patch, UnusableRasterError
from .roi import Roi

DAMAGED = "it is cut short, corrupt or not the format that its name says. Download it again"

# Some files are opened without their position on purpose, and one that has none gets a finding.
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


@contextmanager
def opened(path: str, driver: str, opener: Any = None, **options: str) -> Iterator[Any]:
    try:
        with rasterio.open(path, driver=driver, opener=opener, **options) as raster:
            yield raster
    # A damaged header may hold text that cannot be decoded, or a CRS that makes no sense.
    except (RasterioError, ValueError):
        raise UnusableRasterError(DAMAGED) from None


def grid_of(raster: Any, implied_crs: str = "") -> Grid:
    crs = raster.crs.wkt if raster.crs else implied_crs
    if not crs or raster.transform.is_identity or raster.transform.is_degenerate:
        raise UnusableRasterError(
            "it has no coordinate system or position. Export it again with its georeferencing"
        )
    return Grid(crs, raster.transform[:6], raster.height, raster.width)


def block_span(raster: Any, row: int, column: int) -> tuple[int, int]:
    """Where a block of a GeoTIFF's last band starts and ends in the file; 0 if it is absent."""
    start, size = (
        int(raster.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", raster.count) or 0)
        for item in ("OFFSET", "SIZE")
    )
    return start, start + size


def cut_patches(
    raster: Any, grid: Grid, file_name: str, labels: dict[int, Label], roi: Roi
) -> list[Patch]:
    if not (cut := roi.cut(grid)):
        raise OffRasterError
    if len(labels) * cut.grid.height * cut.grid.width > MAX_TOTAL_PIXELS:
        raise UnusableRasterError(
            f"its bands hold over {MAX_TOTAL_PIXELS:,} pixels of the ROI. Draw a smaller `roi`"
        )
    bands = [position + 1 for position in labels]
    values, masks = (
        raster.read(bands, window=cut.inside),
        raster.read_masks(bands, window=cut.inside),
    )
    dtypes, scales, offsets = raster.dtypes, raster.scales, raster.offsets
    return [
        Patch(
            label,
            file_name,
            grid.tile,
            cut.grid,
            # Quality codes speak for themselves, whatever nodata tag their file was given.
            cut.pad(np.where(mask, band, np.nan) if label.layer == "ndvi" else band),
            dtypes[position],
            scales[position],
            offsets[position],
        )
        for (position, label), band, mask in zip(labels.items(), values, masks, strict=True)
    ]
