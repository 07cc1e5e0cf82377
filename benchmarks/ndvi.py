"""Monthly NDVI from 276 synthetic MODIS tiles: slopecast, rioxarray and exactextract.

    python benchmarks/ndvi.py [--files 276] [--repeats 3]

Each method has its own process, and each run an empty store. Two files are read first, so that
imports and other one-off costs are shown apart, as `start_cpu_s`. Further rows switch off one of
slopecast's speed tricks each. The methods take turns, and the best run of each counts.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from contextlib import nullcontext
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.warp import transform_geom

SINUSOIDAL = "+proj=sinu +R=6371007.181 +units=m"
ROI = [110.537, 31.028, 110.543, 31.033]
TILE_SIDE, SMALL_SIDE = 4800, 1200
PIXEL_M = 231.656358264
# The south edge and the middle of tile h27v05, near which the ROI lies.
SOUTH_M, MIDDLE_M = 3335851.559, 10563529.937


def write_tiles(folder: Path, side: int, files: int) -> None:
    """One noisy tile, compressed as a COG is, and linked under the name of each date."""
    folder.mkdir()
    values = np.random.default_rng(0).integers(2000, 8000, (side, side), dtype=np.int16)
    corner = MIDDLE_M - side / 2 * PIXEL_M, SOUTH_M + side * PIXEL_M
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
    with rasterio.open(
        folder / "tile",
        "w",
        driver="GTiff",
        height=side,
        width=side,
        count=1,
        dtype="int16",
        nodata=-3000,
        crs=SINUSOIDAL,
        transform=rasterio.Affine(PIXEL_M, 0, corner[0], 0, -PIXEL_M, corner[1]),
        zlevel=1,
        **layout,
    ) as tile:
        tile.write(values, 1)
    for number in range(files):
        start = date(2007 + number // 23, 1, 1) + timedelta(16 * (number % 23))
        os.link(folder / "tile", folder / f"MOD13Q1_NDVI_{start:%Y_%j}.tif")


def by_month(folder: Path) -> list[list[Path]]:
    months: dict[str, list[Path]] = {}
    for file in sorted(folder.glob("*.tif")):
        months.setdefault(f"{datetime.strptime(file.stem[-8:], '%Y_%j'):%Y%m}", []).append(file)
    return list(months.values())


def outline() -> dict:
    return transform_geom("EPSG:4326", SINUSOIDAL, shapely.box(*ROI))


def with_slopecast():
    from slopecast.storage.site.ndvi import NdviSource
    from slopecast.storage.store.store import Store
    from slopecast.tasks.ingest.ndvi import ndvi_outputs

    def run(folder: Path, scratch: str) -> list[float]:
        store, source = Store(scratch), NdviSource(path=f"{folder}/*.tif", roi=ROI)
        outputs, _ = ndvi_outputs(store, source, date(2007, 1, 1), date(2018, 12, 31))
        return list(store.get(outputs["ndvi"])["ndvi"])

    return run


def with_folder_listing():
    from slopecast.storage.sources.ndvi import user_rasters

    user_rasters.gdal_session = nullcontext
    return with_slopecast()


def without_window_cache():
    from slopecast.storage.sources.ndvi import roi

    roi.cache = lambda function: function
    return with_slopecast()


def with_rioxarray():
    import rioxarray

    def run(folder: Path, _scratch: str) -> list[float]:
        shape = outline()

        def clipped(file: Path) -> np.ndarray:
            with rioxarray.open_rasterio(file, masked=True) as tile:
                return tile.rio.clip([shape], from_disk=True).to_numpy()

        maxima = [np.fmax.reduce([clipped(file) for file in month]) for month in by_month(folder)]
        return [float(np.nanmean(maximum)) * 1e-4 for maximum in maxima]

    return run


def with_exactextract():
    from exactextract import exact_extract

    def run(folder: Path, _scratch: str) -> list[float]:
        feature = {"type": "Feature", "properties": {}, "geometry": outline()}

        def pixels(file: Path) -> dict:
            with rasterio.open(file) as tile:
                return exact_extract(tile, feature, ["values", "coverage"])[0]["properties"]

        means = []
        for month in by_month(folder):
            found = [pixels(file) for file in month]
            maximum = np.fmax.reduce([tile["values"] for tile in found])
            means.append(float(np.average(maximum, weights=found[0]["coverage"])) * 1e-4)
        return means

    return run


METHODS = {
    "slopecast": with_slopecast,
    "rioxarray": with_rioxarray,
    "exactextract": with_exactextract,
    "slopecast, listing the folder": with_folder_listing,
    "slopecast, projecting the ROI anew": without_window_cache,
}


def measure(method: str, folder: Path) -> dict:
    run = METHODS[method]()
    with TemporaryDirectory() as scratch:
        for file in sorted(folder.glob("*.tif"))[:2]:
            os.link(file, Path(scratch, file.name))
        run(Path(scratch), f"{scratch}/store")
    with TemporaryDirectory() as scratch:
        start_s, start_cpu_s = time.perf_counter(), time.process_time()
        months = run(folder, scratch)
        wall_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    # getrusage would report the parent's peak, which a child inherits.
    peak_mb = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    costs = {"wall_s": wall_s, "cpu_s": cpu_s, "start_cpu_s": start_cpu_s, "peak_mb": peak_mb}
    return costs | {"ndvi": np.mean(months)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=276)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        method, folder = options.measure
        print(json.dumps(measure(method, Path(folder))))
        return
    rows = []
    with TemporaryDirectory() as root:
        for side, methods in (TILE_SIDE, METHODS), (SMALL_SIDE, ["slopecast"]):
            folder = Path(root, str(side))
            write_tiles(folder, side, options.files)
            for method in [*methods] * options.repeats:
                command = [sys.executable, __file__, "--measure", method, folder]
                result = subprocess.run(command, check=True, stdout=subprocess.PIPE)
                rows.append({"method": method, "side": side} | json.loads(result.stdout))
    table = pd.DataFrame(rows).groupby(["method", "side"], sort=False).min().reset_index()
    ours, baseline, exact, *_ = table.itertuples()
    assert abs(ours.ndvi - exact.ndvi) < 1e-4, "slopecast and exactextract disagree"
    print(table.round(4).to_string(index=False))
    for peer in baseline, exact:
        print(
            f"Against {peer.method}: {peer.wall_s / ours.wall_s:.1f}x as fast by wall time, "
            f"{peer.cpu_s / ours.cpu_s:.1f}x by CPU time"
        )


if __name__ == "__main__":
    main()
