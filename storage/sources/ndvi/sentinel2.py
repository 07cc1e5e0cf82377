"""NDVI from Planetary Computer's Sentinel-2 scenes, masked and averaged onto the MODIS grid."""

import math
import re
from collections.abc import Iterator
from datetime import date, timedelta
from urllib.parse import urljoin

import numpy as np
from rasterio import Affine, warp
from rasterio.io import DatasetReader
from rasterio.windows import Window

from slopecast.models.arrays import Pixels
from slopecast.models.record.ndvi import block_ndvi, clear_sentinel2_pixels

from . import schedule
from .archive import Progress
from .modis import PIXEL_M, WORLD_GRID
from .names import date_in
from .patch import BandLabel, Patch, PixelGrid
from .rasters import grid_of
from .roi import Roi
from .service import Service
from .stac import StacItem, can_sign, open_asset, search_items

_COLLECTION = "sentinel-2-l2a"
# The storage account and container, relative to those of MODIS in `token_url`.
_CONTAINER = "../sentinel2l2a01/sentinel2-l2"
_ITEM_ID = re.compile(r"S2[A-Z]_MSIL2A_\d{8}T")
_CLASSES, _RED, _NEAR_INFRARED = "SCL", "B04", "B08"
# Scenes since January 2022 store 10,000 x reflectance + 1,000, and 0 for no data.
_STORED_OFFSET = 1000
# A MODIS pixel is sampled at up to 8 x 8 points, 29 m apart, and a scene at up to a million.
_MAX_SAMPLES_A_SIDE, _MAX_SAMPLES = 8, 1_000_000
# The catalogue has at times been weeks behind, so a month is searched again for this long.
_SETTLED_AFTER = timedelta(90)


def fetch_scenes(
    service: Service, roi: Roi, month_ends: list[date], stored: set[str], progress: Progress
) -> Iterator[dict[str, list[Patch]]]:
    """Yields new archive entries, for the months' scenes whose ids are not among `stored`.

    Once an old month is whole, an empty entry under its name says to search it no more.
    """
    unsettled = [end for end in reversed(month_ends) if f"{end:%Y-%m}" not in stored]
    listed = dict(service.map(lambda end: (end, _scenes_of_month(service, roi, end)), unsettled))
    new = [scene for scenes in listed.values() for scene in scenes if scene.id not in stored]
    token_url = urljoin(service.settings.token_url.rstrip("/"), _CONTAINER)
    fetched: set[str] = set()
    if new and can_sign(service, token_url):
        replies = service.map(lambda scene: {scene.id: _read(service, token_url, scene, roi)}, new)
        for reply in progress(replies, len(new), "NDVI from Sentinel-2"):
            fetched.update(reply)
            yield reply
    for end, scenes in listed.items():
        is_whole = scenes and {scene.id for scene in scenes} <= stored | fetched
        if is_whole and end + _SETTLED_AFTER < schedule.today():
            yield {f"{end:%Y-%m}": []}


def _scenes_of_month(service: Service, roi: Roi, month_end: date) -> list[StacItem]:
    return [
        item
        for item in search_items(service, _COLLECTION, roi, month_end.replace(day=1), month_end)
        if _ITEM_ID.match(item.id) and item.assets.keys() >= {_CLASSES, _RED, _NEAR_INFRARED}
    ]


def _read(service: Service, token_url: str, scene: StacItem, roi: Roi) -> list[Patch]:
    """One patch in the units of MODIS. Where the ROI is under cloud, no reflectance is fetched."""
    grid = roi.required_window(WORLD_GRID).grid
    side = min(math.isqrt(_MAX_SAMPLES // (grid.height * grid.width)), _MAX_SAMPLES_A_SIDE)
    transform = Affine(*grid.transform) @ Affine.scale(1 / side)
    samples = PixelGrid(grid.crs, transform[:6], grid.height * side, grid.width * side)

    def sample(key: str) -> Pixels:
        with open_asset(service, token_url, scene, key) as raster:
            return _sampled(raster, samples, spacing_m=PIXEL_M / side)

    clear = clear_sentinel2_pixels(sample(_CLASSES))
    ndvi = np.full((grid.height, grid.width), np.nan, np.float32)
    if clear[(roi.coverage(grid) > 0).repeat(side, 0).repeat(side, 1)].any():
        red, near_infrared = (sample(key) - _STORED_OFFSET for key in (_RED, _NEAR_INFRARED))
        ndvi = block_ndvi(red, near_infrared, clear, side)
    day = date_in(scene.id)
    label = day and BandLabel("ndvi", day, "Sentinel-2")
    return [Patch(label, scene.id, scene.id, grid, ndvi * 1e4)] if label else []


def _sampled(raster: DatasetReader, samples: PixelGrid, spacing_m: float) -> Pixels:
    """The raster's values at the samples' centres, with NaN for no data and off its edge."""
    shape = samples.height, samples.width
    # rasterio's `reproject` would do this, but it changes the warning filters, which threads share.
    points = Affine(*samples.transform) @ (np.indices(shape)[::-1].reshape(2, -1) + 0.5)
    placed = np.array(warp.transform(samples.crs, grid_of(raster).crs, *points))
    columns, rows = np.floor(~raster.transform @ placed).astype(int)
    inside = (columns >= 0) & (columns < raster.width) & (rows >= 0) & (rows < raster.height)
    values = np.zeros(len(inside), np.float32)
    if inside.any():
        # Reading no finer than the samples lets GDAL use an overview, a quarter of the download.
        step = max(int(spacing_m / raster.res[0]), 1)
        rows, columns = rows[inside] // step, columns[inside] // step
        height, width = np.ptp(rows) + 1, np.ptp(columns) + 1
        window = Window(columns.min() * step, rows.min() * step, width * step, height * step)
        pixels = raster.read(1, window=window, out_shape=(height, width))
        values[inside] = pixels[rows - rows.min(), columns - columns.min()]
    return np.where(values == 0, np.nan, values).reshape(shape)
