"""Synthetic rasters on the MODIS grid, and the NDVI stage run without Prefect."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import rasterio
from rasterio import Affine

from slopecast.storage.site.ndvi import NdviSource
from slopecast.storage.store.store import Store
from slopecast.tasks.ingest.ndvi import ndvi_outputs

RADIUS_M = 6371007.181
SINUSOIDAL = f"+proj=sinu +R={RADIUS_M} +units=m"
PIXEL_M = 231.656358264
ORIGIN_M = -20015109.354, 10007554.677
# The ROI, and the global row and column of a 32 x 32 raster around it, in tile h27v05.
ROI = [110.537, 31.028, 110.543, 31.033]
CORNER = 5 * 4800 + 4290, 27 * 4800 + 2250
SHAPE = 32, 32


def modis_transform(row, column):
    return Affine(
        PIXEL_M, 0, ORIGIN_M[0] + column * PIXEL_M, 0, -PIXEL_M, ORIGIN_M[1] - row * PIXEL_M
    )


def modis_pixel(longitude, latitude):
    """The global row and column, by the sphere's formula rather than by PROJ."""
    x = RADIUS_M * np.radians(longitude) * np.cos(np.radians(latitude))
    rows = (ORIGIN_M[1] - RADIUS_M * np.radians(latitude)) // PIXEL_M
    return np.int64(rows), np.int64((x - ORIGIN_M[0]) // PIXEL_M)


def sampled_pixels(roi=ROI):
    """The pixels under a fine lattice of points: their plain mean is an area-weighted one."""
    steps = (np.arange(300) + 0.5) / 300
    west, south, east, north = roi
    return modis_pixel(*np.meshgrid(west + steps * (east - west), south + steps * (north - south)))


def texture(rows, columns, day=0):
    """Stored NDVI that differs widely between neighbours, so that a shifted window shows."""
    return (1000 + (rows * 3701 + columns * 2311 + day * 397) % 8000).astype(np.int16)


def indices(corner=CORNER, shape=SHAPE):
    return np.indices(shape) + np.reshape(corner, (2, 1, 1))


def write_raster(path, values, dtype="int16", corner=CORNER, names=None, scale=None, **profile):
    """`values` is a number, a band, or a list of either."""
    bands = [np.full(SHAPE, each) if np.ndim(each) == 0 else each for each in _listed(values)]
    height, width = bands[0].shape
    profile = {
        "driver": "GTiff",
        "crs": SINUSOIDAL,
        "transform": modis_transform(*corner),
    } | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", height=height, width=width, count=len(bands), dtype=dtype, **profile
    ) as raster:
        if names:
            raster.descriptions = names
        if scale:
            raster.scales = [scale] * len(bands)
        raster.write(np.array(bands).astype(dtype))
    return path


def _listed(values):
    return values if isinstance(values, list) else [values]


@dataclass
class Loaded:
    outputs: dict
    table: pd.DataFrame
    findings: pd.DataFrame

    @property
    def ndvi(self):
        """The values by month, as in `ndvi["2020-01"]`."""
        return dict(zip(self.table["date"].dt.strftime("%Y-%m"), self.table["ndvi"], strict=True))

    def said(self, check, severity="warning"):
        chosen = self.findings[
            (self.findings.check == check) & (self.findings.severity == severity)
        ]
        return " ".join(chosen.message)


def load(folder, start=date(2020, 3, 1), clock=date(2020, 3, 1), as_of=None, **settings):
    """Run the stage, by default on the rasters in `folder / "ndvi"`."""
    if "source" not in settings:
        settings.setdefault("path", folder / "ndvi" / "*")
    settings = {name: str(it) if name == "path" else it for name, it in settings.items()}
    store = Store(str(folder / "store"), as_of)
    outputs, _ = ndvi_outputs(store, NdviSource(**{"roi": ROI} | settings), start, as_of or clock)
    return Loaded(outputs, store.get(outputs["ndvi"]), store.get(outputs["findings"]))
