"""Read the ROI's window from GeoTIFFs, working out each distinct grid only once."""

import warnings
from pathlib import Path, PurePosixPath
from typing import Any

from PIL.TiffImagePlugin import ImageFileDirectory_v2

from slopecast.storage.site.ndvi import NdviSource

from .names import label_bands
from .patch import Grid, Patch, UnusableRasterError
from .rasters import DAMAGED, block_span, cut_patches, grid_of, opened
from .roi import Roi

# Width, height, pixel scale, tie points, transformation, and the three tags of the CRS.
_GRID_TAGS = 256, 257, 33550, 33922, 34264, 34735, 34736, 34737

# GDAL has the last word on a damaged file.
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


class GeoTiffReader:
    """GDAL takes as long over a file's CRS as over its pixels, and a series shares one CRS."""

    def __init__(self, roi: Roi, source: NdviSource) -> None:
        self._roi, self._source = roi, source
        self._grids: dict[tuple[Any, ...], Grid] = {}

    def read(self, path: str, location: str, system: Any = None) -> list[Patch]:
        """`location` is on disk, or on an fsspec `system`. `path` is what the user calls it."""
        size = system.size(location) if system else Path(location).stat().st_size
        tags = () if system else _grid_tags(location)
        known = self._grids.get(tags)
        options = {"GEOREF_SOURCES": "NONE"} if known else {}
        with opened(location, "GTiff", system, **options) as raster:
            if _last_block_end(raster) > size:
                raise UnusableRasterError(DAMAGED)
            labels = label_bands(path, [name or "" for name in raster.descriptions], self._source)
            if not labels:
                return []
            grid = known or grid_of(raster)
            if tags:
                self._grids[tags] = grid
            return cut_patches(raster, grid, PurePosixPath(path).name, labels, self._roi)


def _grid_tags(path: str) -> tuple[Any, ...]:
    """All that places a plain GeoTIFF; nothing where a file beside it may have a say."""
    with Path(path).open("rb") as file:
        header = file.read(8)
        if len(header) < 8 or not header.startswith(b"II*\0") or Path(f"{path}.aux.xml").exists():
            return ()
        tags = ImageFileDirectory_v2(header)
        file.seek(tags.next)
        tags.load(file)
        is_placed = 34735 in tags and (34264 in tags or (33550 in tags and 33922 in tags))
        # Pillow may read a tag's value only when it is asked for.
        return tuple(tags.get(tag) for tag in _GRID_TAGS) if is_placed else ()


def _last_block_end(raster: Any) -> int:
    block_height, block_width = raster.block_shapes[-1]
    return block_span(
        raster, (raster.height - 1) // block_height, (raster.width - 1) // block_width
    )[1]
