"""The 250 m MODIS vegetation products: their layers, their calendar and their grid."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.storage.site.ndvi import Satellite

from .patch import Layer, PixelGrid, UnusableRasterError
from .roi import Roi
from .schedule import composite_starts

COMPOSITE_DAYS = 16
# The layers that the services are asked for, by their names there.
LAYERS: dict[str, Layer] = {
    "250m_16_days_NDVI": "ndvi",
    "250m_16_days_pixel_reliability": "reliability",
    "250m_16_days_composite_day_of_the_year": "day_of_year",
}

# The grid is on a sphere. The WGS 84 ellipsoid in its place would move a site by kilometres.
_RADIUS_M = 6371007.181
_TILE_M = np.pi * _RADIUS_M / 18
SINUSOIDAL = f"+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R={_RADIUS_M} +units=m"
PIXEL_M = _TILE_M / 4800
WORLD_GRID = PixelGrid(
    SINUSOIDAL, (PIXEL_M, 0.0, -18 * _TILE_M, 0.0, -PIXEL_M, 9 * _TILE_M), 18 * 4800, 36 * 4800
)


class _Mission(NamedTuple):
    product: str
    first_composite: date
    # The first day of the month in which NASA plans to end its science, as of March 2026.
    last_month: date


_MISSIONS = {
    "terra": _Mission("MOD13Q1", date(2000, 2, 18), date(2027, 2, 1)),
    "aqua": _Mission("MYD13Q1", date(2002, 7, 4), date(2027, 9, 1)),
}
# From here on, MODIS and its successor are both fetched, so that they can be matched.
OVERLAP_START = date(2025, 1, 1)


class CompositeId(NamedTuple):
    """Names one composite, as in `MOD13Q1.A2020017`."""

    start: date
    product: str

    def __str__(self) -> str:
        return f"{self.product}.A{self.start:%Y%j}"


def composite_ids(satellites: list[Satellite], first: date, last: date) -> list[CompositeId]:
    """The composites of these satellites that start from `first` to `last`, newest first."""
    ids = {
        CompositeId(start, mission.product)
        for mission in (_MISSIONS[satellite] for satellite in satellites)
        for start in composite_starts(mission.first_composite, COMPOSITE_DAYS, last)
        if first <= start < mission.last_month
    }
    return sorted(ids, reverse=True)


def handover_day(satellites: list[Satellite]) -> date:
    """When the first of these satellites ends. The maximum of fewer composites would read lower."""
    return min(_MISSIONS[satellite].last_month for satellite in satellites)


def true_crs(wkt: str, transform: tuple[float, ...]) -> str:
    """A raster's CRS, given as WKT 2, with the MODIS sphere put back where it was mislabelled.

    Earth Engine and other tools label the MODIS grid with an ellipsoid. Such a raster is known by
    its CRS's name, or by pixels that fall on the MODIS grid's.
    """
    is_sinusoidal = 'METHOD["Sinusoidal"' in wkt and '"Longitude of natural origin",0,' in wkt
    if not is_sinusoidal or re.search(r'ELLIPSOID\["[^"]*",637[01]', wkt):
        return wkt
    width, _, west, _, height, north = np.array(transform) / PIXEL_M
    sizes, edges = np.array([width, height]), np.array([west, north])
    on_grid = np.allclose(sizes, sizes.round(), 1e-5) and np.allclose(edges, edges.round(), 0, 0.05)
    if on_grid or "MODIS" in wkt.upper():
        return SINUSOIDAL
    if "World_Sinusoidal" in wkt:
        return wkt
    raise UnusableRasterError(
        "it is sinusoidal on an ellipsoid, which may be a wrong label for the MODIS sphere, "
        "kilometres away. Export it again in EPSG:4326"
    )


def tiles_under(roi: Roi) -> list[str]:
    """The tiles that the ROI's bounds touch, such as `h27v05`."""
    return sorted({f"h{18 + x:02.0f}v{8 - y:02.0f}" for x, y in _lattice_m(roi) // _TILE_M})


def reach_m(roi: Roi) -> Floats:
    """How far the ROI's bounds extend from their centre, along the grid's x and y."""
    return np.asarray(np.abs(_lattice_m(roi) - _to_sinusoidal(**roi.centre)).max(axis=0))


def _lattice_m(roi: Roi) -> Floats:
    west, south, east, north = roi.shape.bounds
    longitude, latitude = np.meshgrid(np.linspace(west, east, 9), np.linspace(south, north, 9))
    return _to_sinusoidal(longitude.ravel(), latitude.ravel())


def _to_sinusoidal(longitude: Floats | float, latitude: Floats | float) -> Floats:
    """From degrees to metres, (points, 2)."""
    east, north = np.radians(longitude), np.radians(latitude)
    return np.asarray(_RADIUS_M * np.column_stack([east * np.cos(north), north]))
