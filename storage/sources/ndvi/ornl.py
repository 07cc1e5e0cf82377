"""MODIS composites from the ORNL DAAC web service, which serves subsets as JSON."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from itertools import groupby

import numpy as np
from pydantic import BaseModel, PositiveFloat, PositiveInt

from .archive import Progress
from .modis import LAYERS, PIXEL_M, SINUSOIDAL, CompositeId, reach_m
from .patch import BandLabel, Patch, PixelGrid
from .roi import Roi
from .service import WRONG_FORMAT, Service, ServiceError

_DATES_A_REQUEST = 10
_PIXELS_A_KM = 4
_MAX_KM = 100


class _Date(BaseModel):
    calendar_date: date


class _DatesReply(BaseModel):
    dates: list[_Date]


class _Band(_Date):
    band: str
    proc_date: str | int
    # Row by row from the north-west.
    data: list[float | None]


class _SubsetReply(BaseModel):
    # The outer corner of the south-west pixel, in sinusoidal metres.
    xllcorner: float
    yllcorner: float
    cellsize: PositiveFloat
    nrows: PositiveInt
    ncols: PositiveInt
    subset: list[_Band]


def fetch_composites(
    service: Service, roi: Roi, wanted: list[CompositeId], progress: Progress
) -> Iterable[list[Patch]]:
    """The patches of the wanted composites that the service has, ten dates at a time."""
    products = sorted({composite.product for composite in wanted})
    offers = service.map(lambda product: _offered(service, roi, product), products)
    batches = [batch for offered in offers for batch in _batches(offered, set(wanted))]
    batches.sort(reverse=True)
    subsets = service.map(lambda batch: _fetch_subset(service, roi, batch), batches)
    return progress(subsets, len(batches), f"NDVI from {service.name}")


def _offered(service: Service, roi: Roi, product: str) -> list[CompositeId]:
    reply = service.get(_url(service, product, "dates"), _DatesReply, roi.centre)
    return sorted(CompositeId(day.calendar_date, product) for day in reply.dates)


def _batches(offered: list[CompositeId], wanted: set[CompositeId]) -> list[list[CompositeId]]:
    """A request is for a span of dates, so it takes in only neighbours that are all wanted."""
    spans = [list(span) for is_wanted, span in groupby(offered, wanted.__contains__) if is_wanted]
    size = _DATES_A_REQUEST
    return [span[first : first + size] for span in spans for first in range(0, len(span), size)]


def _fetch_subset(service: Service, roi: Roi, batch: list[CompositeId]) -> list[Patch]:
    # The subset is centred on the pixel that holds the ROI's centre.
    across_km, along_km = np.ceil((reach_m(roi) / PIXEL_M + 1) / _PIXELS_A_KM).astype(int)
    if max(across_km, along_km) > _MAX_KM:
        raise ServiceError(f"`roi` reaches beyond its limit of {_MAX_KM} km")
    # With no `band`, one reply holds NDVI and its quality layers alike.
    query = roi.centre | {
        "startDate": f"A{batch[0].start:%Y%j}",
        "endDate": f"A{batch[-1].start:%Y%j}",
        "kmLeftRight": across_km,
        "kmAboveBelow": along_km,
    }
    product = batch[0].product
    reply = service.get(_url(service, product, "subset"), _SubsetReply, query)
    return _patches(reply, product, roi)


def _url(service: Service, product: str, route: str) -> str:
    return f"{service.settings.ornl_url.rstrip('/')}/{product}/{route}"


def _patches(reply: _SubsetReply, product: str, roi: Roi) -> list[Patch]:
    size_m, shape = reply.cellsize, (reply.nrows, reply.ncols)
    transform = size_m, 0.0, reply.xllcorner, 0.0, -size_m, reply.yllcorner + reply.nrows * size_m
    if not (window := roi.window(PixelGrid(SINUSOIDAL, transform, *shape))):
        raise ServiceError("a subset of another place")
    bands = [band for band in reply.subset if band.band in LAYERS]
    if any(count < len(LAYERS) for count in Counter(band.calendar_date for band in bands).values()):
        raise ServiceError("a subset that lacks a layer")
    if any(len(band.data) != reply.nrows * reply.ncols for band in bands):
        raise ServiceError(WRONG_FORMAT)
    return [
        Patch(
            BandLabel(LAYERS[band.band], band.calendar_date, product, str(band.proc_date)),
            f"{CompositeId(band.calendar_date, product)} (ORNL)",
            "subset",
            window.grid,
            window.pad(np.array(band.data, np.float32).reshape(shape)[window.on_raster.toslices()]),
        )
        for band in bands
    ]
