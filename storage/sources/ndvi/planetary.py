"""MODIS composites from Planetary Computer: a STAC search, then windows of signed COGs."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO

from .archive import Progress
from .names import date_in, label_of
from .patch import MODIS_LAYERS, Patch, UnusableRasterError
from .region import Region
from .schedule import Slot
from .service import Service, ServiceError
from .signing import SignedStorage

_COLLECTION = "modis-13Q1-061"
_ITEM_ID = re.compile(r"(M[OY]D13Q1)\.A\d{7}\.(h\d\dv\d\d)\.")
# Footprints in the catalogue are simplified, so a site at a tile's edge may fall outside one.
_SEARCH_MARGIN_DEGREES = 0.05


class Granule(NamedTuple):
    name: str
    slot: Slot
    tile: str
    hrefs: dict[str, str]


def fetch(
    service: Service, region: Region, slots: list[Slot], progress: Progress
) -> Iterable[list[Patch]]:
    """The patches of each composite for which the catalogue has every tile of the ROI."""
    years = defaultdict(list)
    for slot in slots:
        years[slot.start.year].append(slot)
    found: dict[Slot, dict[str, Granule]] = defaultdict(dict)
    for granules in service.each(lambda year: _search(service, region, year), [*years.values()]):
        # A name ends in its production stamp, so the newest reprocessing comes last and stays.
        for granule in sorted(granules, key=lambda each: each.name):
            found[granule.slot][granule.tile] = granule
    complete = [slot for slot in slots if found[slot].keys() >= region.tiles]
    storage = SignedStorage(service)

    def read(slot: Slot) -> list[Patch]:
        granules = [found[slot][tile] for tile in sorted(region.tiles)]
        return [patch for each in granules for patch in _read(each, region, storage)]

    return progress(service.each(read, complete), len(complete), f"NDVI from {service.name}")


def _search(service: Service, region: Region, slots: list[Slot]) -> list[Granule]:
    client = StacApiIO(timeout=service.settings.timeout_s)
    client.session = service.session
    west, south, east, north = region.bounds
    margin = _SEARCH_MARGIN_DEGREES
    search = ItemSearch(
        f"{service.settings.stac_url.rstrip('/')}/search",
        stac_io=client,
        collections=[_COLLECTION],
        bbox=[max(west - margin, -180), south - margin, min(east + margin, 180), north + margin],
        datetime=f"{min(slots).start}/{max(slots).start}",
        limit=100,
    )

    def request() -> list[Granule]:
        try:
            items = list(search.items_as_dicts())
        except APIError as error:
            status = getattr(error, "status_code", None)
            raise ServiceError(f"status {status}" if status else "no answer", status) from None
        # The id is the one thing to go by: `datetime` is null, and `platform` may be empty.
        return [
            Granule(
                item["id"],
                Slot(start, match[1]),
                match[2],
                {key: item["assets"][key]["href"] for key in MODIS_LAYERS},
            )
            for item in items
            if (match := _ITEM_ID.match(item["id"]))
            and (start := date_in(item["id"]))
            and item["assets"].keys() >= MODIS_LAYERS.keys()
        ]

    return service.patiently(request)


def _read(granule: Granule, region: Region, storage: SignedStorage) -> list[Patch]:
    from .cog import read_cog

    patches = []
    for key, href in granule.hrefs.items():
        label = label_of(granule.name, MODIS_LAYERS[key], granule.slot.start)
        try:
            patches += read_cog(partial(storage.read, href), granule.name, label, region.roi)
        except UnusableRasterError as error:
            raise ServiceError(f"{granule.name}: {error}") from None
    return patches
