"""What reading has in common for the formats that GDAL opens."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from .modis import true_crs
from .patch import MAX_TOTAL_PIXELS, BandLabel, Patch, PixelGrid, UnusableRasterError
from .roi import Roi

DAMAGED = "it is cut short, corrupt or not the format that its name says. Download it again"


@contextmanager
def gdal_session() -> Iterator[None]:
    """The settings for reading the user's files. One without a position gets a finding instead
    of a warning, and folders are not listed, which would cost time in the square of their files.
    """
    with (
        rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        yield


@contextmanager
def open_raster(location: str, driver: str, opener: Any = None) -> Iterator[DatasetReader]:
    """Open a raster on a disk, or on the fsspec file system `opener`, and call faults damage."""
    try:
        with rasterio.open(location, driver=driver, opener=opener) as raster:
            yield raster
    except (RasterioError, CRSError, UnicodeDecodeError):
        raise UnusableRasterError(DAMAGED) from None


def grid_of(raster: DatasetReader, implied_crs: str = "") -> PixelGrid:
    """The grid of the whole raster. `implied_crs` stands in where the file names none."""
    # GDAL takes several times as long to write the older WKT 1.
    crs = implied_crs if raster.crs is None else raster.crs.to_wkt(version="WKT2_2019")
    if not crs or raster.transform.is_identity or raster.transform.is_degenerate:
        raise UnusableRasterError(
            "it has no coordinate system or position. Export it again with its georeferencing"
        )
    transform = raster.transform[:6]
    return PixelGrid(true_crs(crs, transform), transform, raster.height, raster.width)


def read_patches(
    raster: DatasetReader, grid: PixelGrid, file_name: str, labels: dict[int, BandLabel], roi: Roi
) -> list[Patch]:
    """The ROI's window of each labelled band. `labels` counts bands from 0."""
    window = roi.required_window(grid)
    if len(labels) * window.grid.height * window.grid.width > MAX_TOTAL_PIXELS:
        raise UnusableRasterError(
            f"its bands hold over {MAX_TOTAL_PIXELS:,} pixels of the ROI. Draw a smaller `roi`"
        )
    band_numbers = [position + 1 for position in labels]
    bands = raster.read(band_numbers, window=window.on_raster)
    masks = raster.read_masks(band_numbers, window=window.on_raster)
    dtypes, scales, offsets = raster.dtypes, raster.scales, raster.offsets
    return [
        Patch(
            label,
            file_name,
            grid.tile,
            window.grid,
            # Quality codes speak for themselves, whatever nodata tag their file was given.
            window.pad(np.where(mask, band, np.nan) if label.layer == "ndvi" else band),
            dtypes[position],
            scales[position],
            offsets[position],
        )
        for (position, label), band, mask in zip(labels.items(), bands, masks, strict=True)
    ]
