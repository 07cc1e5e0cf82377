"""Planetary Computer's STAC catalogue, and the cloud-optimised GeoTIFFs that its items name.

GDAL signs the addresses of those files, renews the token and reads only the blocks under the ROI.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from json import JSONDecodeError
from urllib.parse import urlencode

import rasterio
from pydantic import BaseModel, ValidationError
from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from .roi import Roi
from .service import WRONG_FORMAT, Service, ServiceError

# Outlines in the catalogue are simplified, so a site at a tile's edge may fall outside one.
_SEARCH_MARGIN_DEGREES = 0.05


class _Asset(BaseModel):
    href: str


class _TokenReply(BaseModel):
    token: str


class StacItem(BaseModel):
    """One tile of one date, with a file for each layer."""

    id: str
    assets: dict[str, _Asset]


def search_items(
    service: Service, collection: str, roi: Roi, first: date, last: date
) -> list[StacItem]:
    """The items near the ROI that overlap the days from `first` to `last`, from all pages."""
    client = StacApiIO(timeout=service.settings.timeout_s)
    client.session = service.session
    west, south, east, north = roi.shape.bounds
    margin = _SEARCH_MARGIN_DEGREES
    search = ItemSearch(
        f"{service.settings.stac_url.rstrip('/')}/search",
        stac_io=client,
        collections=[collection],
        bbox=[max(west - margin, -180), south - margin, min(east + margin, 180), north + margin],
        datetime=f"{first}/{last}",
        limit=100,
    )
    try:
        return list(map(StacItem.model_validate, search.items_as_dicts()))
    except APIError as error:
        raise ServiceError(getattr(error, "status_code", "no answer")) from None
    except (JSONDecodeError, ValidationError):
        raise ServiceError(WRONG_FORMAT) from None


def can_sign(service: Service, token_url: str) -> bool:
    """Whether the token service answers. GDAL would wait for it at every file, and not say why."""
    return any(service.map(lambda url: service.get(url, _TokenReply), [token_url]))


@contextmanager
def open_asset(
    service: Service, token_url: str, item: StacItem, key: str
) -> Iterator[DatasetReader]:
    """Open the item's file under `key`. A failure to open or read it is a `ServiceError`."""
    # GDAL joins these two parts to ask for a token, and keeps the token under the second.
    scheme, token_path = token_url.split("://", 1)
    signing = {"pc_url_signing": "yes", "pc_collection": token_path, "url": item.assets[key].href}
    try:
        with (
            rasterio.Env(
                VSICURL_PC_SAS_TOKEN_URL=f"{scheme}://",
                GDAL_HTTP_TIMEOUT=math.ceil(service.settings.timeout_s),
                GDAL_HTTP_MAX_RETRY=service.settings.retries,
                # With a pause of 0, GDAL would not retry at all.
                GDAL_HTTP_RETRY_DELAY=max(service.settings.backoff_s, 0.001),
                # Look for no files beside this one, and remember no failure for the next run.
                GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR",
                CPL_VSIL_CURL_NON_CACHED="/vsicurl?",
            ),
            rasterio.open(f"/vsicurl?{urlencode(signing)}", driver="GTiff") as raster,
        ):
            yield raster
    except RasterioError as error:
        status = re.search(r"HTTP response code: (\d{3})", str(error))
        raise ServiceError(int(status[1]) if status else f"{item.id} could not be read") from None
