"""The region of interest, and where it falls on a raster's grid."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio import Affine, warp
from rasterio.windows import Window

from slopecast.models.arrays import Floats, Pixels
from slopecast.storage.errors import InputError

from .patch import MAX_WINDOW_PIXELS, PixelGrid, UnusableRasterError

DEGREES = "EPSG:4326"
# Pixels kept around the ROI, for the map.
MARGIN_PIXELS = 6

_VECTOR_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".kml", ".zip")


class RoiWindow(NamedTuple):
    """A window around the ROI. It may overhang the raster, so neighbouring tiles share it."""

    grid: PixelGrid
    # The part that lies on the raster, in the raster's pixels and in the window's own.
    on_raster: Window
    on_grid: tuple[slice, slice]

    def pad(self, values: Any) -> Pixels:
        """Place what was read from `on_raster` on the whole window, with NaN around it."""
        padded = np.full((self.grid.height, self.grid.width), np.nan, np.float32)
        with np.errstate(over="ignore"):
            padded[self.on_grid] = values
        return padded


class Roi:
    """`shape` is the outline in degrees, from a box or from the polygons of a vector file."""

    def __init__(self, setting: list[float] | str) -> None:
        self.shape = _read_polygons(setting) if isinstance(setting, str) else shapely.box(*setting)
        # Thousands of rasters share one grid, and projecting costs more than reading.
        self.projected: Callable[[str], Any] = cache(self._projected)
        self.window: Callable[[PixelGrid], RoiWindow | None] = cache(self._window)

    @property
    def centre(self) -> dict[str, float]:
        """The `longitude` and `latitude` of the middle of its bounds, in degrees."""
        west, south, east, north = self.shape.bounds
        return {"longitude": (west + east) / 2, "latitude": (south + north) / 2}

    def required_window(self, raster: PixelGrid) -> RoiWindow:
        """The window on a raster that is of no use unless it holds some of the ROI."""
        if window := self.window(raster):
            return window
        raise UnusableRasterError(
            "the ROI lies outside it. Check that `roi` is [west, south, east, north], "
            "or narrow `path` to the tiles that hold the landslide"
        )

    def coverage(self, grid: PixelGrid) -> Floats:
        """The share of each pixel that lies in the ROI, from 0 to 1: (height, width)."""
        outline = self._in_pixels(grid)
        shapely.prepare(outline)
        rows, columns = np.indices((grid.height, grid.width))
        pixels = shapely.box(columns, rows, columns + 1, rows + 1)
        shares: Floats = shapely.contains(outline, pixels).astype(np.float64)
        on_edge = shapely.intersects(outline, pixels) & (shares == 0)
        shares[on_edge] = shapely.area(shapely.intersection(outline, pixels[on_edge]))
        return shares

    def _window(self, raster: PixelGrid) -> RoiWindow | None:
        """None where the ROI is off the raster."""
        outline = self._in_pixels(raster)
        if not outline.intersects(shapely.box(0, 0, raster.width, raster.height)):
            return None
        left, top = (math.floor(edge) - MARGIN_PIXELS for edge in outline.bounds[:2])
        right, bottom = (math.ceil(edge) + MARGIN_PIXELS for edge in outline.bounds[2:])
        height, width = bottom - top, right - left
        if height * width > MAX_WINDOW_PIXELS:
            raise UnusableRasterError(
                f"the ROI spans {width:,} x {height:,} of its pixels, and the limit is "
                f"{MAX_WINDOW_PIXELS:,}. Draw `roi` around the landslide, or use coarser rasters"
            )
        rows = max(top, 0), min(bottom, raster.height)
        columns = max(left, 0), min(right, raster.width)
        transform = Affine(*raster.transform) @ Affine.translation(left, top)
        return RoiWindow(
            PixelGrid(raster.crs, transform[:6], height, width),
            Window.from_slices(rows, columns),
            (slice(rows[0] - top, rows[1] - top), slice(columns[0] - left, columns[1] - left)),
        )

    def _in_pixels(self, grid: PixelGrid) -> Any:
        inverse = ~Affine(*grid.transform)
        return shapely.transform(
            self.projected(grid.crs), lambda x, y: inverse @ (x, y), interleaved=False
        )

    def _projected(self, crs: str) -> Any:
        if shape := _reproject(self.shape, DEGREES, crs):
            return shape
        raise UnusableRasterError(
            "the ROI has no place in its coordinate system. Check `roi` and the file's CRS"
        )


def _reproject(shape: Any, source_crs: str, target_crs: str) -> Any:
    """None where the shape has no place in one of the coordinate systems."""
    # A straight edge bends in another projection.
    dense = shapely.segmentize(shape, shape.length / 64)
    x, y = shapely.get_coordinates(dense).T
    try:
        x, y = warp.transform(source_crs, target_crs, x, y)
    except Exception:  # What PROJ raises here has no public class in rasterio.
        return None
    return shapely.set_coordinates(dense, np.column_stack([x, y]))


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
    shape = _reproject(shape, meta["crs"], DEGREES) if meta["crs"] else None
    if shape is None or not shapely.box(-180, -90, 180, 90).contains(shape):
        raise InputError(
            f"{path} has no coordinate system, or not the one that its coordinates are in. "
            "Export it again in WGS 84, and keep a shapefile's .prj beside it."
        )
    return shape
