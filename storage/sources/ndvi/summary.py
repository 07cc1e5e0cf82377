"""From patches to what is published: the monthly table, findings on it, and a map."""

from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from rasterio.transform import Affine, array_bounds
from rasterio.warp import transform_bounds

from slopecast.models.arrays import Floats, Pixels
from slopecast.models.findings import Finding, some_of
from slopecast.models.record.ndvi import monthly_ndvi, savitzky_golay
from slopecast.storage.site.ndvi import NdviSource

from .composites import Composite, build_composites, resample
from .patch import Patch, PixelGrid, ndvi_finding
from .roi import DEGREES, MARGIN_PIXELS, Roi
from .schedule import composite_starts, publication_lag

_MAP_CELLS = 96


def summarise(
    patches: list[Patch], source: NdviSource, clock: date, as_of: date | None
) -> tuple[dict[str, Any], list[Finding]]:
    """The results by name, and findings. A result is left out where nothing can make it.

    - `ndvi`: a row a month, with `date`, `ndvi`, `valid_fraction` and `available_on`.
    - `map`: a recent clear composite, as rows of `values` over an `extent` in degrees.
    - `centred`: the months with gaps filled from later composites too. Only a study may use it.

    `clock` is the record's last day. A replay's `as_of` hides what was published after it.
    """
    lag = publication_lag(source)
    known = [patch for patch in patches if not as_of or patch.label.start + lag <= as_of]
    composites, grid, findings = build_composites(known, source)
    if grid is None:
        return {}, findings
    roi = Roi(source.roi)
    coverage = roi.coverage(grid)
    inside = coverage > 0
    starts = np.array([composite.start for composite in composites], "datetime64[D]")
    ndvi = np.stack([composite.ndvi[inside] for composite in composites])
    seen_after_days = np.stack([composite.seen_after_days[inside] for composite in composites])
    monthly = partial(monthly_ndvi, starts, ndvi, seen_after_days, coverage[inside])
    months = monthly(savitzky_golay(starts, ndvi) if source.reconstruct else None)
    months["available_on"] = months["date"] + lag
    if as_of:
        months = months[months["available_on"] <= pd.Timestamp(as_of)]
    valid_shares = np.isfinite(ndvi) @ coverage[inside] / coverage.sum()
    findings += _check_values(ndvi, coverage[inside], known)
    findings += _check_calendar(composites, source) + _check_months(months, clock)
    values: dict[str, Any] = {"ndvi": months}
    if source.reconstruct:
        values["centred"] = monthly(savitzky_golay(starts, ndvi, causal=False))
    if valid_shares.any():
        recent = np.flatnonzero(valid_shares >= valid_shares.max() / 2)[-1]
        values["map"] = _roi_map(composites[recent], grid, roi)
    return values, findings


def _check_values(ndvi: Pixels, area: Floats, patches: list[Patch]) -> list[Finding]:
    """Signs that the rasters are not what the settings say."""
    valid = ndvi[np.isfinite(ndvi)]
    warnings = {}
    if valid.size and (share := np.isfinite(ndvi).any(axis=0) @ area / area.sum()) < 0.9:
        warnings["coverage"] = (
            f"Only {share:.0%} of the ROI ever has a value. If the rasters end inside it, "
            "add the neighbouring tile; if it takes in water, redraw `roi`."
        )
    if valid.size and (share := (valid == 0).mean()) > 0.02:
        warnings["fill"] = (
            f"{share:.0%} of the ROI's values are exactly 0, as masked pixels are in some "
            "exports. If they mean no data, set `fill = [0]`."
        )
    if valid.size and valid.max() < 0.1:
        warnings["scale"] = (
            f"NDVI never exceeds {valid.max():.3f} in the ROI. Unless the ground is bare, "
            "set the product's `scale`."
        )
    if any("month_max" in patch.file_name.lower() for patch in patches):
        warnings["look-ahead"] = (
            "The China monthly product was smoothed with later dates, so backtests with it know "
            "a little of the future. For forecasts, use MOD13Q1 composites."
        )
    return [ndvi_finding(check, "warning", message) for check, message in warnings.items()]


def _check_calendar(composites: list[Composite], source: NdviSource) -> list[Finding]:
    """Composites that are missing between others, for products that keep to a cycle."""
    findings = []
    for product in sorted({composite.product for composite in composites}):
        starts = [composite.start for composite in composites if composite.product == product]
        due = set(composite_starts(starts[0], source.composite_days, starts[-1]))
        if due > set(starts):
            message = (
                f"{product or 'The series'} lacks the composites of "
                f"{some_of(sorted(due - set(starts)))}. Their months rest on the others."
            )
            findings.append(ndvi_finding("gaps", "note", message))
    return findings


def _check_months(months: pd.DataFrame, clock: date) -> list[Finding]:
    if months.empty:
        return []
    available = months[months["available_on"] <= pd.Timestamp(clock)]
    findings = []
    if months["ndvi"].isna().all():
        message = (
            "No pixel of the ROI is ever valid, so the run goes on without NDVI. "
            "Check `roi`, `scale`, `fill` and `good_reliability`."
        )
        return [ndvi_finding("values", "error", message)]
    if empty := list(available.loc[available["ndvi"].isna(), "date"].dt.strftime("%Y-%m")):
        message = f"NDVI is missing for {some_of(empty)}: no valid pixel was seen."
        findings.append(ndvi_finding("gaps", "warning", message))
    if available.empty:
        message = f"No month of NDVI was available by {clock}. Add rasters of the record's dates."
        findings.append(ndvi_finding("freshness", "warning", message))
    elif (newest := available.iloc[-1])["available_on"].date() + timedelta(31) <= clock:
        message = (
            f"The newest NDVI is of {newest['date']:%Y-%m}, and a later month was due by {clock}. "
            "Add the newer composites; forecasts do without NDVI once it is four months late."
        )
        findings.append(ndvi_finding("freshness", "warning", message))
    return findings


def _roi_map(composite: Composite, grid: PixelGrid, roi: Roi) -> dict[str, Any]:
    """The ROI's surroundings in degrees, since north is far from up on the sinusoidal grid."""
    window = array_bounds(grid.height, grid.width, Affine(*grid.transform))
    _, bottom, _, top = transform_bounds(grid.crs, DEGREES, *window)
    west, south, east, north = roi.shape.bounds
    margin = abs(top - bottom) / grid.height * MARGIN_PIXELS / 2
    widening = margin / np.cos(np.radians(north))
    west, south, east, north = west - widening, south - margin, east + widening, north + margin
    transform = (east - west) / _MAP_CELLS, 0.0, west, 0.0, (south - north) / _MAP_CELLS, north
    values = resample(composite.ndvi, grid, PixelGrid(DEGREES, transform, _MAP_CELLS, _MAP_CELLS))
    rings = shapely.get_rings(shapely.get_parts(roi.shape.simplify(margin / 100)))
    return {
        "date": composite.start.isoformat(),
        "values": np.ma.masked_invalid(values.astype(float).round(3)).tolist(),
        "extent": [west, east, south, north],
        "outline": [shapely.get_coordinates(ring).tolist() for ring in rings],
    }
