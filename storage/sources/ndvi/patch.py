"""What is kept of a raster: the few pixels around the ROI, as they were stored."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from slopecast.models.arrays import Pixels

Layer = Literal["ndvi", "reliability", "vi_quality", "day_of_year"]

# A sphere. The WGS 84 ellipsoid in its place would move a site by kilometres.
RADIUS_M = 6371007.181
SINUSOIDAL = f"+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R={RADIUS_M} +units=m"
# The layers that the services are asked for, by their names there.
MODIS_LAYERS: dict[str, Layer] = {
    "250m_16_days_NDVI": "ndvi",
    "250m_16_days_pixel_reliability": "reliability",
    "250m_16_days_composite_day_of_the_year": "day_of_year",
}

MAX_WINDOW_PIXELS = 250_000
MAX_TOTAL_PIXELS = 50_000_000


class UnusableRasterError(Exception):
    """Why a raster cannot be used, and the remedy. The caller names the file."""


class Grid(NamedTuple):
    crs: str
    # The six coefficients of an affine transform from (column, row) to (x, y).
    transform: tuple[float, ...]
    height: int
    width: int

    @property
    def tile(self) -> str:
        """Tells a raster from its neighbour, but not from a copy with a rounded corner."""
        return f"{self.transform[2]:.6g} {self.transform[5]:.6g} {self.width}x{self.height}"


class Label(NamedTuple):
    """Which composite a layer belongs to, and what it holds."""

    layer: Layer
    start: date
    # Such as MOD13Q1. Both this and the production stamp are empty where no name gives them.
    product: str = ""
    produced: str = ""


@dataclass(frozen=True)
class Patch:
    """One layer of one composite. Pixels off the raster, or tagged as no data, are NaN."""

    label: Label
    file_name: str
    tile: str
    grid: Grid
    values: Pixels
    # What the file says of its own numbers.
    dtype: str = "int16"
    scale: float = 1.0
    offset: float = 0.0


def count_pixels(patches: list[Patch]) -> int:
    return sum(patch.values.size for patch in patches)
