"""MODIS composites from Planetary Computer: a STAC search, then windows of signed COGs."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from .archive import Progress
from .modis import LAYERS, CompositeId, tiles_under
from .names import date_in, label_of
from .patch import Patch
from .rasters import grid_of, read_patches
from .roi import Roi
from .service import Service
from .stac import StacItem, can_sign, open_asset, search_items

_COLLECTION = "modis-13Q1-061"
# The id is the one thing to go by: `datetime` is null, and `platform` may be empty.
_ITEM_ID = re.compile(r"(?P<product>M[OY]D13Q1)\.A\d{7}\.(?P<tile>h\d\dv\d\d)\.")


def fetch_composites(
    service: Service, roi: Roi, wanted: list[CompositeId], progress: Progress
) -> Iterable[list[Patch]]:
    """The patches of each wanted composite for which the catalogue has every tile of the ROI."""
    items, tiles = _items_by_tile(service, roi, wanted), tiles_under(roi)
    complete = [composite for composite in wanted if items[composite].keys() >= set(tiles)]
    token_url = service.settings.token_url

    def read(composite: CompositeId) -> list[Patch]:
        patches = []
        for item in (items[composite][tile] for tile in tiles):
            for key, layer in LAYERS.items():
                labels = {0: label_of(item.id, layer, composite.start)}
                with open_asset(service, token_url, item, key) as raster:
                    if roi.window(grid := grid_of(raster)):
                        patches += read_patches(raster, grid, item.id, labels, roi)
        return patches

    if not complete or not can_sign(service, token_url):
        return []
    return progress(service.map(read, complete), len(complete), f"NDVI from {service.name}")


def _items_by_tile(
    service: Service, roi: Roi, wanted: list[CompositeId]
) -> dict[CompositeId, dict[str, StacItem]]:
    """One search a year, so that a few gaps in a long record do not list all of it."""
    years = [list(year) for _, year in groupby(wanted, lambda composite: composite.start.year)]
    items: dict[CompositeId, dict[str, StacItem]] = defaultdict(dict)
    for found in service.map(
        lambda year: search_items(service, _COLLECTION, roi, min(year)[0], max(year)[0]),
        years,
    ):
        # An id ends in its production time, so the newest reprocessing comes last and stays.
        for item in sorted(found, key=lambda item: item.id):
            match, start = _ITEM_ID.match(item.id), date_in(item.id)
            if match and start and item.assets.keys() >= LAYERS.keys():
                items[CompositeId(start, match["product"])][match["tile"]] = item
    return items
