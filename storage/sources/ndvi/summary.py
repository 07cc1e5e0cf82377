"""From patches to what is published: the monthly table, findings on it, and a map."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import shapely
from rasterio.transform import Affine, array_bounds
from rasterio.warp import transform_bounds

from slopecast.models.findings import Finding
from slopecast.models.record.ndvi import monthly_ndvi, savitzky_golay
from slopecast.models.record.ndvi_matching import continue_series
from slopecast.storage.site.ndvi import NdviSource

from .checks import check_calendar, check_continuation, check_months, check_values
from .composites import Composite, build_composites, resample
from .gather import Gathered
from .patch import PixelGrid
from .roi import DEGREES, MARGIN_PIXELS, Roi
from .schedule import publication_lag

_MAP_CELLS = 96


class _Stack:
    """Composites on one grid, and their pixels in the ROI as arrays of (composites, pixels)."""

    def __init__(self, composites: list[Composite], grid: PixelGrid, roi: Roi) -> None:
        self.composites, self.grid = composites, grid
        coverage = roi.coverage(grid)
        inside = coverage > 0
        self.area = coverage[inside]
        self.starts = np.array([composite.start for composite in composites], "datetime64[D]")
        self.ndvi = np.stack([composite.ndvi[inside] for composite in composites])
        self.days = np.stack([composite.seen_after_days[inside] for composite in composites])

    def months(self, reconstruct: bool, causal: bool) -> pd.DataFrame:
        """`ndvi`, `valid_fraction` and `sensor`, indexed by each month's last day."""
        filled = savitzky_golay(self.starts, self.ndvi, causal) if reconstruct else None
        months = monthly_ndvi(self.starts, self.ndvi, self.days, self.area, filled)
        sensors = defaultdict(set)
        for composite, days in zip(self.composites, self.days, strict=True):
            for day in np.unique(days).tolist():
                sensors[f"{composite.start + timedelta(day):%Y-%m}"].add(composite.sensor)
        names = ["+".join(sorted(sensors[f"{month:%Y-%m}"])) for month in months["date"]]
        months["sensor"] = pd.Series(names, dtype="str").where(months["ndvi"].notna())
        return months.set_index("date")

    def recent_clear_composite(self) -> Composite | None:
        """The newest that shows at least half as much of the ROI as the clearest does."""
        seen = np.isfinite(self.ndvi) @ self.area
        return self.composites[np.flatnonzero(seen >= seen.max() / 2)[-1]] if seen.any() else None


def summarise(
    gathered: Gathered, source: NdviSource, clock: date, as_of: date | None
) -> tuple[dict[str, Any], list[Finding]]:
    """The results by name, and findings. A result is left out where nothing can make it.

    - `ndvi`: a row a month, with `date`, `ndvi`, `valid_fraction`, `available_on` and `sensor`.
    - `map`: a recent clear composite, as rows of `values` over an `extent` in degrees.
    - `centred`: the months with gaps filled from later composites too. Only a study may use it.

    `clock` is the record's last day. A replay's `as_of` hides what was published after it.
    """
    roi = gathered.roi
    last_known = as_of - publication_lag(source) if as_of else date.max
    stacks: dict[str, _Stack] = {}
    findings = []
    for name, patches in ("series", gathered.patches), ("scenes", gathered.scenes):
        known = [patch for patch in patches if patch.label.start <= last_known]
        composites, grid, problems = build_composites(known, source)
        findings += problems
        if grid:
            stacks[name] = _Stack(composites, grid, roi)
    if not stacks:
        return {}, findings
    continued = pd.DatetimeIndex([end for end in gathered.continued_months if end <= last_known])
    months, sensor_findings = _table(stacks, continued, source, causal=True)
    if as_of:
        months = months[months["date"] <= pd.Timestamp(last_known)]
    if series := stacks.get("series"):
        findings += check_values(series.ndvi, series.area, gathered.patches)
        findings += check_calendar(series.composites, source)
    findings += sensor_findings + check_months(months, source, clock)
    values: dict[str, Any] = {"ndvi": months}
    if source.reconstruct:
        values["centred"] = _table(stacks, continued, source, causal=False)[0]
    clear = [(stack.recent_clear_composite(), stack.grid) for stack in stacks.values()]
    if shown := [(composite, grid) for composite, grid in clear if composite]:
        values["map"] = _roi_map(*max(shown, key=lambda pair: pair[0].start), roi)
    return values, findings


def _table(
    stacks: dict[str, _Stack], continued: pd.DatetimeIndex, source: NdviSource, causal: bool
) -> tuple[pd.DataFrame, list[Finding]]:
    """The months of `series`, continued with those of `scenes`. Either stack may be missing."""
    tables = {name: stack.months(source.reconstruct, causal) for name, stack in stacks.items()}
    months, findings = tables["series"] if "series" in tables else tables["scenes"][:0], []
    if "scenes" in tables:
        months, match = continue_series(months, tables["scenes"], continued)
        offered = tables["scenes"].dropna(subset="ndvi").index.intersection(continued)
        findings = check_continuation(months["sensor"], offered, match)
    months.insert(2, "available_on", months.index + publication_lag(source))
    return months.reset_index(), findings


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
