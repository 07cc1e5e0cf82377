"""What is kept of a raster: the few pixels around the ROI, as they were stored."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal, NamedTuple

from slopecast.models.arrays import Pixels
from slopecast.models.findings import Finding

Layer = Literal["ndvi", "reliability", "vi_quality", "day_of_year"]

MAX_WINDOW_PIXELS = 250_000
MAX_TOTAL_PIXELS = 50_000_000

# Takes the check's name, the severity and the message.
ndvi_finding = partial(Finding, "ndvi")


class UnusableRasterError(Exception):
    """Why a raster cannot be used, and the remedy. The caller names the file."""


class PixelGrid(NamedTuple):
    """Where the pixels of a raster, or of a window on one, lie."""

    crs: str
    # The six coefficients of an affine transform from (column, row) to (x, y).
    transform: tuple[float, ...]
    height: int
    width: int

    @property
    def tile(self) -> str:
        """Tells a raster from its neighbour, but not from a copy with a rounded corner."""
        return f"{self.transform[2]:.6g} {self.transform[5]:.6g} {self.width}x{self.height}"


class BandLabel(NamedTuple):
    """What a band holds, and the first day of the composite that it belongs to."""

    layer: Layer
    start: date
    # Such as MOD13Q1. Both this and the production time are empty where no name gives them.
    product: str = ""
    produced: str = ""


@dataclass(frozen=True)
class Patch:
    """One layer of one composite. Stores hold these fields by name, so renaming one breaks them."""

    label: BandLabel
    file_name: str
    # Tells apart the rasters that one composite is split into.
    tile: str
    grid: PixelGrid
    # Unscaled, (grid.height, grid.width). Pixels off the raster, or tagged as no data, are NaN.
    values: Pixels
    # What the file says of its own numbers.
    dtype: str = "int16"
    scale: float = 1.0
    offset: float = 0.0


def count_pixels(patches: list[Patch]) -> int:
    """The size that `MAX_TOTAL_PIXELS` limits."""
    return sum(patch.values.size for patch in patches)
