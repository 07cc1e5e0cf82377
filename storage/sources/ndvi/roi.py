"""The region of interest, and where it falls on a raster's grid."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio import Affine, warp
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError
from rasterio.windows import Window

from slopecast.models.arrays import Floats, Pixels
from slopecast.storage.errors import InputError

from .patch import MAX_WINDOW_PIXELS, Grid, UnusableRasterError

DEGREES = "EPSG:4326"
# Pixels kept around the ROI, for the map.
MARGIN = 6

_VECTOR_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".kml", ".zip")


class Cut(NamedTuple):
    """A window around the ROI. It may overhang the raster, so neighbouring tiles share it."""

    grid: Grid
    inside: Window
    target: tuple[slice, slice]

    def pad(self, values: Any) -> Pixels:
        """Place what was read from `inside` on the whole window."""
        padded = np.full((self.grid.height, self.grid.width), np.nan, np.float32)
        with np.errstate(over="ignore"):
            padded[self.target] = values
        return padded


class Roi:
    def __init__(self, setting: list[float] | str) -> None:
        self.shape = _read_polygons(setting) if isinstance(setting, str) else shapely.box(*setting)
        # Thousands of rasters share one grid, and projecting costs more than reading.
        self.projected: Callable[[str], Any] = cache(self._projected)
        self.cut: Callable[[Grid], Cut | None] = cache(self._cut)

    def coverage(self, grid: Grid) -> Floats:
        """The share of each pixel that lies in the ROI."""
        outline = self._in_pixels(grid)
        shapely.prepare(outline)
        rows, columns = np.indices((grid.height, grid.width))
        pixels = shapely.box(columns, rows, columns + 1, rows + 1)
        shares: Floats = shapely.contains(outline, pixels).astype(np.float64)
        on_edge = shapely.intersects(outline, pixels) & (shares == 0)
        shares[on_edge] = shapely.area(shapely.intersection(outline, pixels[on_edge]))
        return shares

    def _cut(self, raster: Grid) -> Cut | None:
        """None where the ROI is off the raster."""
        outline = self._in_pixels(raster)
        if not outline.intersects(shapely.box(0, 0, raster.width, raster.height)):
            return None
        left, top = (math.floor(edge) - MARGIN for edge in outline.bounds[:2])
        right, bottom = (math.ceil(edge) + MARGIN for edge in outline.bounds[2:])
        height, width = bottom - top, right - left
        if height * width > MAX_WINDOW_PIXELS:
            raise UnusableRasterError(
                f"the ROI spans {width:,} x {height:,} of its pixels, and the limit is "
                f"{MAX_WINDOW_PIXELS:,}. Draw `roi` around the landslide, or use coarser rasters"
            )
        rows = max(top, 0), min(bottom, raster.height)
        columns = max(left, 0), min(right, raster.width)
        transform = Affine(*raster.transform) @ Affine.translation(left, top)
        return Cut(
            Grid(raster.crs, transform[:6], height, width),
            Window.from_slices(rows, columns),
            (slice(rows[0] - top, rows[1] - top), slice(columns[0] - left, columns[1] - left)),
        )

    def _in_pixels(self, grid: Grid) -> Any:
        inverse = ~Affine(*grid.transform)
        return shapely.transform(
            self.projected(grid.crs), lambda x, y: inverse @ (x, y), interleaved=False
        )

    def _projected(self, crs: str) -> Any:
        try:
            return _reproject(self.shape, DEGREES, crs)
        except (CPLE_BaseError, CRSError):
            raise UnusableRasterError(
                "the ROI has no place in its coordinate system. Check `roi` and the file's CRS"
            ) from None


def _reproject(shape: Any, source: str, target: str) -> Any:
    # A straight edge bends in another projection.
    dense = shapely.segmentize(shape, shape.length / 64)
    return shapely.transform(
        dense, lambda points: np.column_stack(warp.transform(source, target, *points.T))
    )


def _read_polygons(path: str) -> Any:
    from pyogrio import errors, raw

    if Path(path).suffix.lower() not in _VECTOR_SUFFIXES:
        raise InputError(f"{path}: `roi` takes a box or a {', '.join(_VECTOR_SUFFIXES)} file.")
    try:
        meta, _, geometries, _ = raw.read(path, columns=[], force_2d=True)
        shapes = shapely.make_valid(shapely.from_wkb([] if geometries is None else geometries))
    except (errors.DataSourceError, errors.DataLayerError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} cannot be read ({error}). Export the ROI again.") from None
    parts = shapely.get_parts(shapes)
    shape = shapely.union_all(parts[shapely.area(parts) > 0])
    if shape.is_empty:
        raise InputError(f"{path} holds no polygon. Draw the ROI as an area, not a point or line.")
    try:
        shape = _reproject(shape, meta["crs"], DEGREES) if meta["crs"] else None
    except (CPLE_BaseError, CRSError):
        shape = None
    if shape is None or not shapely.box(-180, -90, 180, 90).contains(shape):
        raise InputError(
            f"{path} has no coordinate system, or not the one that its coordinates are in. "
            "Export it again in WGS 84, and keep a shapefile's .prj beside it."
        )
    return shape
