"""Where the ROI lies on the MODIS grid. Asking a service what is new takes no raster library."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from slopecast.models.arrays import Floats

from .patch import RADIUS_M

if TYPE_CHECKING:
    from .roi import Roi

_TILE_M = np.pi * RADIUS_M / 18
PIXEL_M = _TILE_M / 4800


@dataclass
class Region:
    setting: list[float] | str
    # West, south, east and north, in degrees.
    bounds: list[float]

    @cached_property
    def roi(self) -> "Roi":
        from .roi import Roi

        return Roi(self.setting)

    @property
    def centre(self) -> dict[str, float]:
        west, south, east, north = self.bounds
        return {"longitude": (west + east) / 2, "latitude": (south + north) / 2}

    @cached_property
    def tiles(self) -> set[str]:
        x, y = self._points_m
        columns, rows = (18 + x // _TILE_M).astype(int), (8 - y // _TILE_M).astype(int)
        return {f"h{column:02}v{row:02}" for column, row in zip(columns, rows, strict=True)}

    @property
    def reach_m(self) -> Floats:
        """How far the ROI extends from its centre, along the grid's x and y."""
        centre = _sinusoidal(self.centre["longitude"], self.centre["latitude"])
        return np.asarray(np.abs(self._points_m.T - centre).max(axis=0))

    @property
    def _points_m(self) -> Floats:
        west, south, east, north = self.bounds
        longitude, latitude = np.meshgrid(np.linspace(west, east, 9), np.linspace(south, north, 9))
        return _sinusoidal(longitude.ravel(), latitude.ravel())


def _sinusoidal(longitude: Floats | float, latitude: Floats | float) -> Floats:
    east, north = np.radians(longitude), np.radians(latitude)
    return np.asarray(RADIUS_M * np.array([east * np.cos(north), north]))
