"""Read the ROI's window from a MODIS HDF4 granule, which rasterio's wheels cannot open."""

import re
from pathlib import PurePosixPath

import numpy as np
from pyhdf.error import HDF4Error
from pyhdf.SD import SD

from slopecast.storage.site.ndvi import NdviSource

from .modis import SINUSOIDAL
from .names import label_bands
from .patch import Patch, PixelGrid, UnusableRasterError
from .rasters import DAMAGED
from .roi import Roi


def read_hdf4(path: str, location: str, roi: Roi, source: NdviSource) -> list[Patch]:
    """A patch for each useful layer. The file called `path` lies at `location`."""
    try:
        granule = SD(location)
        try:
            return _patches(granule, path, roi, source)
        finally:
            granule.end()
    # pyhdf reports a failed read of pixels as a ValueError.
    except (HDF4Error, ValueError):
        raise UnusableRasterError(DAMAGED) from None


def _patches(granule: SD, path: str, roi: Roi, source: NdviSource) -> list[Patch]:
    grid = _grid(granule)
    window = roi.required_window(grid)
    layers = list(granule.datasets())
    patches = []
    for position, label in label_bands(path, layers, source).items():
        layer = granule.select(layers[position])
        values = layer[window.on_raster.toslices()]
        pixels = window.pad(
            np.where(values == layer.attributes().get("_FillValue"), np.nan, values)
        )
        patches.append(Patch(label, PurePosixPath(path).name, grid.tile, window.grid, pixels))
    return patches


def _grid(granule: SD) -> PixelGrid:
    structure = granule.attributes().get("StructMetadata.0", "")
    found = re.search(
        r"XDim=(\d+)\s+YDim=(\d+)\s+UpperLeftPointMtrs=\((.+),(.+)\)\s+"
        r"LowerRightMtrs=\((.+),(.+)\)\s+Projection=GCTP_SNSOID",
        structure,
    )
    if not found:
        raise UnusableRasterError("it is not a MODIS sinusoidal granule. Convert it to GeoTIFF")
    width, height, west, north, east, south = map(float, found.groups())
    transform = (east - west) / width, 0.0, west, 0.0, (south - north) / height, north
    return PixelGrid(SINUSOIDAL, transform, int(height), int(width))
