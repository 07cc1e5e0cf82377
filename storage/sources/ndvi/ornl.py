"""MODIS composites from the ORNL DAAC web service, which serves subsets as JSON."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np

from .archive import Progress
from .patch import MODIS_LAYERS, SINUSOIDAL, Grid, Label, Patch
from .region import PIXEL_M, Region
from .schedule import Slot
from .service import Service, ServiceError

_DATES_A_REQUEST = 10
_PIXELS_A_KM = 4
_MAX_KM = 100


def fetch(
    service: Service, region: Region, slots: list[Slot], progress: Progress
) -> Iterable[list[Patch]]:
    """The patches of the composites that the service has, ten dates at a time."""
    products = sorted({slot.product for slot in slots})
    wanted = set(slots)
    listed = service.each(lambda product: _listed(service, region, product), products)
    batches = sorted((each for dates in listed for each in _batches(dates, wanted)), reverse=True)
    subsets = service.each(lambda batch: _subset(service, region, batch), batches)
    return progress(subsets, len(batches), f"NDVI from {service.name}")


def _listed(service: Service, region: Region, product: str) -> list[Slot]:
    def request() -> list[Slot]:
        dates = _reply(service, f"{product}/dates", region.centre)["dates"]
        return sorted(Slot(date.fromisoformat(each["calendar_date"]), product) for each in dates)

    return service.patiently(request)


def _batches(listed: list[Slot], wanted: set[Slot]) -> list[list[Slot]]:
    """A request is for a span of dates, so it takes in only neighbours that are all wanted."""
    batches: list[list[Slot]] = [[]]
    for slot in listed:
        if slot not in wanted or len(batches[-1]) == _DATES_A_REQUEST:
            batches.append([])
        if slot in wanted:
            batches[-1].append(slot)
    return [batch for batch in batches if batch]


def _subset(service: Service, region: Region, batch: list[Slot]) -> list[Patch]:
    # The subset is centred on the pixel that holds the ROI's centre.
    across_km, along_km = np.ceil((region.reach_m / PIXEL_M + 1) / _PIXELS_A_KM).astype(int)
    if max(across_km, along_km) > _MAX_KM:
        raise ServiceError(f"`roi` reaches beyond its limit of {_MAX_KM} km")
    # With no `band`, one reply holds NDVI and its quality layers alike.
    query = region.centre | {
        "startDate": f"A{batch[0].start:%Y%j}",
        "endDate": f"A{batch[-1].start:%Y%j}",
        "kmLeftRight": across_km,
        "kmAboveBelow": along_km,
    }
    product = batch[0].product
    return service.patiently(
        lambda: _patches(_reply(service, f"{product}/subset", query), product, region)
    )


def _reply(service: Service, path: str, query: dict[str, Any]) -> Any:
    url = f"{service.settings.ornl_url.rstrip('/')}/{path}"
    return service.get(url, params=query, headers={"Accept": "application/json"}).json()


def _patches(reply: dict[str, Any], product: str, region: Region) -> list[Patch]:
    size, height, width = float(reply["cellsize"]), int(reply["nrows"]), int(reply["ncols"])
    # The corner is the outer edge of the south-west pixel, and rows run from the north.
    west, north = float(reply["xllcorner"]), float(reply["yllcorner"]) + height * size
    cut = region.roi.cut(Grid(SINUSOIDAL, (size, 0.0, west, 0.0, -size, north), height, width))
    if not cut:
        raise ServiceError("a subset of another place")
    composites = defaultdict(list)
    for band in reply["subset"]:
        if layer := MODIS_LAYERS.get(band["band"]):
            slot = Slot(date.fromisoformat(band["calendar_date"]), product)
            values = np.array(band["data"], np.float32).reshape(height, width)
            label = Label(layer, slot.start, product, str(band["proc_date"]))
            pixels = cut.pad(values[cut.inside.toslices()])
            composites[slot].append(Patch(label, f"{slot} (ORNL)", "subset", cut.grid, pixels))
    if any(
        len({each.label.layer for each in it}) < len(MODIS_LAYERS) for it in composites.values()
    ):
        raise ServiceError("a subset that lacks a layer")
    return [patch for patches in composites.values() for patch in patches]
