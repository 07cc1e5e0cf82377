"""Turn stored patches into composites of NDVI: masked, scaled once, and on one grid."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.warp import Resampling, reproject

from slopecast.models.arrays import Pixels
from slopecast.models.findings import Finding, some_of
from slopecast.models.record.ndvi import days_after_start, good_vi_quality, is_already_scaled
from slopecast.storage.site.ndvi import NdviSource, Product

from .patch import Grid, Layer, Patch, UnusableRasterError
from .report import finding

_MODIS_SCALE = 1e-4
# No tag, the multiplier of AppEEARS, and the divisor that HDF granules and their copies carry.
_MODIS_TAGS = (1.0, 1e-4, 1e4)


@dataclass(frozen=True)
class Composite:
    """One product's composite of one date, with its tiles joined."""

    product: str
    start: date
    ndvi: Pixels
    # How many days after the start each pixel was seen; 0 where that is unknown.
    seen_after_days: Pixels


def build_composites(
    patches: list[Patch], source: NdviSource
) -> tuple[list[Composite], Grid | None, list[Finding]]:
    """The composites in order of date, all on the grid of the earliest, which later ones keep."""
    composites: dict[tuple[date, str], Composite] = {}
    grid = None
    unscalable, unmasked, masked_products = defaultdict(list), [], set()
    for patch, layers in _with_layers(patches):
        product = source.product_of(patch.file_name)
        try:
            ndvi = _scaled(patch, product)
        except UnusableRasterError as error:
            unscalable[str(error)].append(patch.file_name)
            continue
        grid = grid or patch.grid
        good = _good_pixels(layers, product) if source.mask_quality else None
        if good is None:
            unmasked.append(patch)
        else:
            ndvi[~good] = np.nan
            masked_products.add(patch.label.product)
        seen = np.zeros_like(ndvi)
        if source.use_day_of_year and "day_of_year" in layers:
            seen = days_after_start(layers["day_of_year"], patch.label.start, source.composite_days)
        ndvi = on_grid(ndvi, patch.grid, grid, Resampling.average)
        seen = np.nan_to_num(on_grid(seen, patch.grid, grid))
        key = patch.label.start, patch.label.product
        if other := composites.get(key):
            keep = np.isnan(ndvi) | (other.ndvi >= ndvi)
            ndvi, seen = (
                np.where(keep, other.ndvi, ndvi),
                np.where(keep, other.seen_after_days, seen),
            )
        composites[key] = Composite(patch.label.product, patch.label.start, ndvi, seen)
    findings = [
        finding("scale", "warning", f"{some_of(sorted(set(names)))}: {problem}.")
        for problem, names in unscalable.items()
    ]
    if lacking := {each.file_name for each in unmasked if each.label.product in masked_products}:
        message = (
            f"{some_of(sorted(lacking))}: unlike other dates, no quality layer was found, so "
            "cloud and snow are not masked. Add the reliability or VI Quality file."
        )
        findings.append(finding("quality", "warning", message))
    return list(composites.values()), grid, findings


def on_grid(values: Pixels, grid: Grid, target: Grid, method: Any = Resampling.nearest) -> Pixels:
    if grid == target or _coincide(grid, target):
        return values
    result = np.full((target.height, target.width), np.nan, np.float32)
    reproject(
        values,
        result,
        src_transform=Affine(*grid.transform),
        src_crs=grid.crs,
        src_nodata=np.nan,
        dst_transform=Affine(*target.transform),
        dst_crs=target.crs,
        dst_nodata=np.nan,
        resampling=method,
    )
    return result


def _coincide(grid: Grid, target: Grid) -> bool:
    """Sources round the corners of one grid differently, and spell its CRS differently."""
    shift = ~Affine(*target.transform) @ Affine(*grid.transform)
    return grid[2:] == target[2:] and bool(shift.almost_equals(Affine.identity(), precision=1e-3))


def _with_layers(patches: list[Patch]) -> list[tuple[Patch, dict[Layer, Pixels]]]:
    """Each NDVI patch with its granule's other layers. A reprocessed granule replaces the old."""
    granules = defaultdict(list)
    for patch in patches:
        granules[patch.label.start, patch.label.product, patch.tile].append(patch)
    paired = []
    for _, granule in sorted(granules.items()):
        granule.sort(key=lambda patch: patch.label.produced)
        versions = [patch for patch in granule if patch.label.layer == "ndvi"]
        for patch in versions:
            if patch.label.produced == versions[-1].label.produced:
                layers = {
                    each.label.layer: on_grid(each.values, each.grid, patch.grid)
                    for each in granule
                }
                paired.append((patch, layers))
    return paired


def _scaled(patch: Patch, product: Product) -> Pixels:
    stored = patch.values.copy()
    for fill in product.fill:
        stored[stored == np.float32(fill)] = np.nan
    if patch.dtype.startswith("float") and is_already_scaled(stored):
        scale, offset = 1.0, 0.0
    elif product.scale:
        scale, offset = product.scale, product.offset
    elif all(abs(patch.scale / tag - 1) > 1e-6 for tag in _MODIS_TAGS):
        scale, offset = patch.scale, patch.offset
    elif patch.dtype.endswith("int8"):
        raise UnusableRasterError(
            "8-bit values cannot be MODIS NDVI, so the run goes on without them. "
            "Set the product's `scale` and `offset`"
        )
    else:
        scale, offset = _MODIS_SCALE, 0.0
    ndvi = stored * np.float32(scale) + np.float32(offset)
    lowest, highest = product.valid_range
    # The allowance is for rounding in single precision.
    ndvi[(ndvi < lowest - 1e-6) | (ndvi > highest + 1e-6)] = np.nan
    return ndvi


def _good_pixels(layers: dict[Layer, Pixels], product: Product) -> Any:
    if "reliability" in layers:
        return np.isin(layers["reliability"], product.good_reliability)
    return good_vi_quality(layers["vi_quality"]) if "vi_quality" in layers else None
