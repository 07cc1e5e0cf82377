"""Planetary Computer and ORNL on loopback: their reply shapes and faults, with synthetic pixels."""

import json
import socket
import struct
import threading
import time
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from ndvi_rasters import PIXEL_M, ROI, SINUSOIDAL, indices, modis_pixel, modis_transform, texture
from rasterio import MemoryFile

from slopecast.storage.site.ndvi import Services

NDVI, RELIABILITY, DAY = (
    f"250m_16_days_{layer}" for layer in ("NDVI", "pixel_reliability", "composite_day_of_the_year")
)
SECRET = "s3cretSignature"
PAGE_ITEMS = 4


def calendar(product, first, last):
    phase = 0 if product == "MOD13Q1" else 8
    years = range(first.year, last.year + 1)
    starts = [date(year, 1, 1) + timedelta(phase + 16 * n) for year in years for n in range(23)]
    return [(product, start) for start in starts if first <= start <= last]


def layer(name, start, rows, columns):
    """A fifth of the pixels are cloudy, and all were seen five days into the composite."""
    day = start.toordinal()
    if name == RELIABILITY:
        return np.where((rows + columns + day // 8) % 5 == 0, 3, 0)
    if name == DAY:
        return np.full(rows.shape, (start + timedelta(5)).timetuple().tm_yday)
    return texture(rows, columns, day)


@cache
def cog(layer, name, start, corner, shape, superseded):
    values = np.full(shape, 9999) if superseded else layer(name, start, *indices(corner, shape))
    dtype = "uint8" if name == RELIABILITY else "int16"
    place = {"crs": SINUSOIDAL, "transform": modis_transform(*corner)}
    size = {"height": shape[0], "width": shape[1], "count": 1}
    # Small blocks, left uncompressed, so that what is downloaded shows what was asked for.
    layout = {"blocksize": 128, "compress": "none", "overviews": "none"}
    with MemoryFile() as file:
        with file.open(driver="COG", dtype=dtype, **layout, **place, **size) as raster:
            raster.scales = [10000.0 if name == NDVI else 1.0]  # The divisor of the HDF granule.
            raster.write(values.astype(dtype), 1)
        return file.read()


class Replay(ThreadingHTTPServer):
    """`faults[route]` lists what the next requests meet; `down[route]` is what all others do.

    `layer` gives MODIS's pixels, and `scenes[id][key]` the bytes of a Sentinel-2 file.

    A fault is a status, "html", "cut", "zeros", "dropped" or "silent"; None is a sound reply.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.roi, self.reach = ROI, 12
        self.catalogue, self.ornl, self.reprocessed, self.absent = [], [], [], []
        self.layer, self.scenes = layer, {}
        self.faults, self.down, self.requests = defaultdict(list), {}, defaultdict(list)
        self.tokens, self.token_life = 0, timedelta(minutes=45)
        self.blob_bytes, self.recorded_subset, self.gate = 0, None, None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def settings(self, **changes):
        """Every address is this server's."""
        urls = {f"{name}_url": f"{self.url}/{name}" for name in ("stac", "token", "ornl")}
        urls["token_url"] += "/modiseuwest/modis-061-cogs"
        return Services(**{"backoff_s": 0.0, "retries": 2} | changes | urls)

    def blobs(self):
        """The rasters that were asked for. Each takes several requests."""
        return {"/".join(parts) for parts, _ in self.requests["blob"]}

    def tiles(self):
        """The part of each tile that is near the ROI: its corner and shape, by name."""
        row, column = map(int, modis_pixel(*np.reshape(self.roi, (2, 2)).mean(axis=0)))
        first, end = column - self.reach, column + self.reach
        tiles = {}
        for tile in {first // 4800, end // 4800}:
            left, right = max(first, tile * 4800), min(end, (tile + 1) * 4800)
            name = f"h{tile:02}v{row // 4800:02}"
            tiles[name] = (row - self.reach, left), (2 * self.reach, right - left)
        return tiles

    def handle_error(self, request, address):
        """A client that has timed out is no error."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        parts = url.path.strip("/").split("/")
        route = parts[-1] if parts[0] in ("stac", "ornl") else parts[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = json.loads(body) if body else dict(parse_qsl(url.query))
        self.server.requests[route].append((parts, query))
        queued = self.server.faults[route]
        self.fault = queued.pop(0) if queued else self.server.down.get(route)
        if self.fault == "silent":
            time.sleep(0.5)
        elif self.fault == "dropped":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif self.fault == "html":
            self.reply(b"<html>Down for maintenance</html>")
        elif isinstance(self.fault, int):
            self.reply(
                f"Failed: {self.path}".encode(),
                self.fault,
                {"Retry-After": "7"} if self.fault == 429 else {},
            )
        else:
            getattr(self, route)(parts, query)

    do_POST = do_HEAD = do_GET

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if self.fault == "cut" else content)

    def search(self, _, query):
        server = self.server
        first, last = (date.fromisoformat(each[:10]) for each in query["datetime"].split("/"))
        if query["collections"] == ["sentinel-2-l2a"]:
            return self.search_scenes(first, last)
        assert query["collections"] == ["modis-13Q1-061"]
        names = [
            (start, f"{product}.A{start:%Y%j}.{tile}.061.{stamp}")
            for product, start in sorted(server.catalogue, key=lambda each: each[1], reverse=True)
            for tile in server.tiles()
            for stamp in ["2021001000000", "2020001000000"][: 1 + (start in server.reprocessed)]
            if first - timedelta(15) <= start <= last and (start, tile) not in server.absent
        ]
        tokens = [None] + [f"next:modis-13Q1-061:{name}" for _, name in names]
        position = tokens.index(query.get("token"))
        end = position + PAGE_ITEMS
        link = {"rel": "next", "method": "POST", "href": f"{server.url}/stac/search"}
        links = [link | {"body": query | {"token": tokens[end]}}] if end < len(names) else []
        features = [self.item(*each) for each in names[position:end]]
        return self.reply({"type": "FeatureCollection", "features": features, "links": links})

    def search_scenes(self, first, last):
        url, keys = f"{self.server.url}/scene", ("SCL", "B04", "B08", "B8A")
        features = [
            {"id": name, "assets": {key: {"href": f"{url}/{name}/{key}.tif"} for key in keys}}
            for name in self.server.scenes
            if f"{first:%Y%m%d}" <= name[11:19] <= f"{last:%Y%m%d}"
        ]
        self.reply({"type": "FeatureCollection", "features": features, "links": []})

    def item(self, start, name):
        keys = NDVI, RELIABILITY, DAY, "250m_16_days_EVI"
        return {
            "id": name,
            "type": "Feature",
            "properties": {
                "datetime": None,
                "platform": "",
                "start_datetime": f"{start}T00:00:00Z",
            },
            "assets": {key: {"href": f"{self.server.url}/blob/{name}/{key}.tif"} for key in keys},
        }

    def token(self, parts, _):
        self.server.tokens += 1
        expiry = f"{datetime.now(UTC) + self.server.token_life:%Y-%m-%dT%H:%M:%SZ}"
        token = f"sp=rl&container={'.'.join(parts[1:])}&sig={SECRET}%3D{self.server.tokens}"
        self.reply({"msft:expiry": expiry, "token": token})

    def blob(self, parts, query):
        _, day, tile, _, stamp = parts[1].split(".")
        start = datetime.strptime(day, "A%Y%j").date()
        place, superseded = self.server.tiles()[tile], stamp.startswith("2020")
        whole = cog(self.server.layer, parts[2][:-4], start, *place, superseded)
        self.signed_file(whole, "modiseuwest.modis-061-cogs", query)

    def scene(self, parts, query):
        whole = self.server.scenes[parts[1]][parts[2][:-4]]
        self.signed_file(whole, "sentinel2l2a01.sentinel2-l2", query)

    def signed_file(self, whole, container, query):
        if "sig" not in query:
            return self.reply(b"PublicAccessNotPermitted", 409)
        if query["container"] != container or not query["sig"].startswith(f"{SECRET}="):
            return self.reply(b"AuthenticationFailed", 403)
        if self.server.gate:
            self.server.gate.wait(10)
        whole = b"\0" * len(whole) if self.fault == "zeros" else whole
        if self.command == "HEAD":
            return self.reply(whole)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = whole[first : last + 1]
        self.server.blob_bytes += len(part)
        span = f"bytes {first}-{first + len(part) - 1}/{len(whole)}"
        return self.reply(part, 206, {"Content-Range": span})

    def dates(self, parts, _):
        starts = [start for product, start in self.server.ornl if product == parts[1]]
        self.reply({"dates": [self.dated(start) for start in starts]})

    def dated(self, start):
        return {"modis_date": f"A{start:%Y%j}", "calendar_date": str(start)}

    def subset(self, parts, query):
        if self.server.recorded_subset:
            return self.reply(self.server.recorded_subset)
        starts = [
            start
            for product, start in self.server.ornl
            if product == parts[1] and query["startDate"] <= f"A{start:%Y%j}" <= query["endDate"]
        ]
        if not 1 <= len(starts) <= 10:
            return self.reply(b"Request exceeds maximum subset tiles support of 10", 400)
        row, column = modis_pixel(float(query["longitude"]), float(query["latitude"]))
        up, left = 4 * int(query["kmAboveBelow"]), 4 * int(query["kmLeftRight"])
        pixels = indices((row - up, column - left), (2 * up + 1, 2 * left + 1))
        corner = modis_transform(row + up + 1, column - left)
        subset = [
            self.dated(start)
            | {"band": name, "proc_date": "2021001000000"}
            | {"data": self.server.layer(name, start, *pixels).ravel().tolist()}
            for start in starts
            for name in ("250m_16_days_EVI", RELIABILITY, NDVI, DAY)
        ]
        place = {"xllcorner": f"{corner.c:.2f}", "yllcorner": f"{corner.f:.2f}"}
        size = {"cellsize": PIXEL_M, "nrows": 2 * up + 1, "ncols": 2 * left + 1}
        return self.reply(place | size | {"band": "all", "subset": subset})
