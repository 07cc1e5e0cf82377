"""Turn stored patches into composites of NDVI: masked, scaled once, and on one grid."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from rasterio import Affine
from rasterio.warp import Resampling, reproject

from slopecast.models.arrays import Flags, Pixels
from slopecast.models.findings import Finding, Severity, some_of
from slopecast.models.record.ndvi import (
    days_after_start,
    good_vi_quality,
    is_already_scaled,
    masked_as_zero,
)
from slopecast.storage.site.ndvi import NdviSource, Product

from .names import sensor_of
from .patch import Layer, Patch, PixelGrid, ndvi_finding

_MODIS_SCALE = 1e-4
# No tag, the multiplier of AppEEARS, and the divisor that HDF granules and their copies carry.
_MODIS_SCALE_TAGS = (1.0, 1e-4, 1e4)


@dataclass(frozen=True)
class Composite:
    """One product's composite of one date, with its tiles joined."""

    product: str
    sensor: str
    start: date
    # (height, width), with NaN where a pixel was dropped.
    ndvi: Pixels
    # How many days after the start each pixel was seen; 0 where that is unknown.
    seen_after_days: Pixels


def build_composites(
    patches: list[Patch], source: NdviSource
) -> tuple[list[Composite], PixelGrid | None, list[Finding]]:
    """The composites in order of date, their common grid, and findings on scales and masks.

    The grid is that of the earliest composite, so later ones never change it. It is None where
    there are no composites.
    """
    composites: dict[tuple[date, str], Composite] = {}
    grid = None
    unscalable, zero_filled, unmasked, masked_products = [], [], [], set()
    for patch, layers in _with_layers(patches):
        product = source.product_of(patch.file_name)
        if (ndvi := _to_ndvi(patch, product)) is None:
            unscalable.append(patch.file_name)
            continue
        zeros = masked_as_zero(patch.values, ndvi)
        ndvi[zeros] = np.nan
        if zeros.sum() > 1:  # A lone zero is not worth a finding.
            zero_filled.append(patch.file_name)
        if source.mask_quality and (good := _good_pixels(layers, product)) is not None:
            ndvi[~good] = np.nan
            masked_products.add(patch.label.product)
        else:
            unmasked.append(patch)
        days = np.zeros_like(ndvi)
        if source.use_day_of_year and "day_of_year" in layers:
            days = days_after_start(layers["day_of_year"], patch.label.start, source.composite_days)
        grid = grid or patch.grid
        tile = Composite(
            patch.label.product,
            sensor_of(patch.label.product or patch.file_name),
            patch.label.start,
            resample(ndvi, patch.grid, grid, Resampling.average),
            np.nan_to_num(resample(days, patch.grid, grid)),
        )
        key = tile.start, tile.product
        composites[key] = _mosaic(composites[key], tile) if key in composites else tile
    unlike_others = [
        patch.file_name for patch in unmasked if patch.label.product in masked_products
    ]
    return list(composites.values()), grid, _findings(unscalable, zero_filled, unlike_others)


def _findings(
    unscalable: list[str], zero_filled: list[str], unlike_others: list[str]
) -> list[Finding]:
    """One finding for each list of file names that is not empty."""
    problems: list[tuple[list[str], str, Severity, str]] = [
        (
            unscalable,
            "scale",
            "warning",
            "8-bit values cannot be MODIS NDVI, so the run goes on without them. "
            "Set the product's `scale` and `offset`.",
        ),
        (
            zero_filled,
            "fill",
            "note",
            "pixels of exactly 0 were taken for no data, as some exports write masked pixels so.",
        ),
        (
            unlike_others,
            "quality",
            "warning",
            "unlike other dates, no quality layer was found, so cloud and snow are not masked. "
            "Add the reliability or VI Quality file.",
        ),
    ]
    return [
        ndvi_finding(check, severity, f"{some_of(sorted(set(names)))}: {message}")
        for names, check, severity, message in problems
        if names
    ]


def _mosaic(first: Composite, second: Composite) -> Composite:
    """Join two tiles of one composite. Where both have a pixel, the greener one counts."""
    use_first = np.isnan(second.ndvi) | (first.ndvi >= second.ndvi)
    return replace(
        first,
        ndvi=np.where(use_first, first.ndvi, second.ndvi),
        seen_after_days=np.where(use_first, first.seen_after_days, second.seen_after_days),
    )


def resample(
    values: Pixels, grid: PixelGrid, target: PixelGrid, method: Resampling = Resampling.nearest
) -> Pixels:
    """Move values from `grid` to `target`. NaN is no data, in both."""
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


def _coincide(grid: PixelGrid, target: PixelGrid) -> bool:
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
                    band.label.layer: resample(band.values, band.grid, patch.grid)
                    for band in granule
                }
                paired.append((patch, layers))
    return paired


def _to_ndvi(patch: Patch, product: Product) -> Pixels | None:
    """Scaled exactly once, with NaN for fill and values out of range. None if no scale fits."""
    stored = patch.values.copy()
    for fill in product.fill:
        stored[stored == np.float32(fill)] = np.nan
    if patch.dtype.startswith("float") and is_already_scaled(stored):
        scale, offset = 1.0, 0.0
    elif product.scale:
        scale, offset = product.scale, product.offset
    elif all(abs(patch.scale / tag - 1) > 1e-6 for tag in _MODIS_SCALE_TAGS):
        scale, offset = patch.scale, patch.offset
    elif patch.dtype.endswith("int8"):
        return None
    else:
        scale, offset = _MODIS_SCALE, 0.0
    ndvi = stored * np.float32(scale) + np.float32(offset)
    lowest, highest = product.valid_range
    # The allowance is for rounding in single precision.
    ndvi[(ndvi < lowest - 1e-6) | (ndvi > highest + 1e-6)] = np.nan
    return ndvi


def _good_pixels(layers: dict[Layer, Pixels], product: Product) -> Flags | None:
    if "reliability" in layers:
        return np.isin(layers["reliability"], product.good_reliability)
    return good_vi_quality(layers["vi_quality"]) if "vi_quality" in layers else None
