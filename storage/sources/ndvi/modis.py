"""The 250 m MODIS vegetation products: their layers, their calendar and their grid."""

from datetime import date
from typing import NamedTuple

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.storage.site.ndvi import Satellite

from .patch import Layer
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

# Each satellite's product, and the first day of its first composite.
_MISSIONS = {"terra": ("MOD13Q1", date(2000, 2, 18)), "aqua": ("MYD13Q1", date(2002, 7, 4))}


class CompositeId(NamedTuple):
    """Names one composite, as in `MOD13Q1.A2020017`."""

    start: date
    product: str

    def __str__(self) -> str:
        return f"{self.product}.A{self.start:%Y%j}"


def composite_ids(satellites: list[Satellite], first: date, last: date) -> list[CompositeId]:
    """The composites of these satellites that start from `first` to `last`, newest first."""
    ids = {
        CompositeId(start, product)
        for product, mission_start in (_MISSIONS[satellite] for satellite in satellites)
        for start in composite_starts(mission_start, COMPOSITE_DAYS, last)
        if start >= first
    }
    return sorted(ids, reverse=True)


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
