"""Write the synthetic example site."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import transform

from slopecast.models.record.drivers import DRIVER_BY_COLUMN, NDVI
from slopecast.models.simulation.slope import Simulation
from slopecast.models.simulation.synthetic import simulate

from .errors import InputError

_HEADING = "# SYNTHETIC DATA, made by `slopecast demo`. It describes no real landslide."
_SITE_FILE = f"""{_HEADING}
name = "synthetic-demo"
synthetic = true
step = "month"
horizon = 6

[displacement]
path = "displacement.csv"

[rainfall]
path = "rainfall.csv"

[reservoir_level]
path = "reservoir_level.csv"

[groundwater_level]
path = "groundwater_level.csv"

[ndvi]
path = "ndvi/*.tif"
roi = [110.000, 31.000, 110.005, 31.0045]  # west, south, east, north
"""
_MODIS_GRID = "+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R=6371007.181 +units=m"
_PIXEL_M = 231.656358264
_PIXELS = 24
_FILL = -3000


def write_demo(folder: Path, today: date) -> Path:
    """Six years that end with last month. A demo that is already there is kept as it is."""
    file = folder / "site.toml"
    if file.exists() and file.read_bytes().startswith(_HEADING.encode()):
        return file
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one for the demo.")
    return write_site(
        folder, simulate(end=f"{pd.Timestamp(today) - pd.offsets.MonthEnd():%Y-%m-%d}")
    )


def write_site(folder: Path, slope: Simulation) -> Path:
    """Write a simulation as tables, NDVI rasters and a site file, whose path is returned."""
    (folder / "ndvi").mkdir(parents=True, exist_ok=True)
    readings = slope.readings.sort_values(["date", "station"])
    readings[["date", "station", "displacement_mm"]].to_csv(
        folder / "displacement.csv", index=False
    )
    for column in DRIVER_BY_COLUMN:
        table = slope.drivers[["date", column]]
        table.to_csv(folder / f"{column.rpartition('_')[0]}.csv", index=False)
    _write_composites(folder / "ndvi", slope.drivers.set_index("date")[NDVI])
    file = folder / "site.toml"
    file.write_text(_SITE_FILE, encoding="utf-8")
    return file


def _write_composites(folder: Path, ndvi: pd.Series) -> None:
    """16-day composites on the MODIS grid, with a tenth of their pixels lost to cloud."""
    random = np.random.default_rng(0)
    (x,), (y,) = transform("EPSG:4326", _MODIS_GRID, [110.0025], [31.00225])
    half_m = _PIXELS * _PIXEL_M / 2
    profile = {
        "driver": "GTiff",
        "width": _PIXELS,
        "height": _PIXELS,
        "count": 1,
        "dtype": "int16",
        "nodata": _FILL,
        "crs": _MODIS_GRID,
        "transform": from_origin(x - half_m, y + half_m, _PIXEL_M, _PIXEL_M),
    }
    rows, columns = np.indices((_PIXELS, _PIXELS)) - _PIXELS / 2
    landscape = 0.06 * np.sin(rows / 3) * np.cos(columns / 4)
    for start in ndvi.index[ndvi.index.day_of_year % 16 == 1]:
        greenest = ndvi[start : start + pd.Timedelta(days=15)].max()
        pixels = np.clip(greenest + landscape + random.normal(0, 0.01, rows.shape), -0.2, 1)
        stored = np.where(random.random(rows.shape) < 0.1, _FILL, np.round(pixels * 10_000))
        with rasterio.open(folder / f"MOD13Q1_NDVI_{start:%Y_%j}.tif", "w", **profile) as raster:
            raster.write(stored.astype(np.int16), 1)
            raster.update_tags(note="Synthetic data")
