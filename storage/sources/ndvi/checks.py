"""Findings on NDVI's values, its calendar and its months."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Pixels
from slopecast.models.findings import Finding, some_of
from slopecast.models.record.ndvi_matching import MIN_OVERLAP_MONTHS, SensorMatch
from slopecast.storage.site.ndvi import NdviSource

from .composites import Composite
from .patch import Patch, ndvi_finding
from .schedule import composite_starts


def check_values(ndvi: Pixels, area: Floats, patches: list[Patch]) -> list[Finding]:
    """Signs that the rasters are not what the settings say. `ndvi` is (composites, pixels)."""
    valid = ndvi[np.isfinite(ndvi)]
    warnings = {}
    if valid.size and (share := np.isfinite(ndvi).any(axis=0) @ area / area.sum()) < 0.9:
        warnings["coverage"] = (
            f"Only {share:.0%} of the ROI ever has a value. If the rasters end inside it, "
            "add the neighbouring tile; if it takes in water, redraw `roi`."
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


def check_calendar(composites: list[Composite], source: NdviSource) -> list[Finding]:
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


def check_months(months: pd.DataFrame, source: NdviSource, clock: date) -> list[Finding]:
    """Months that are empty, and a newest month that is overdue by the record's `clock`."""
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
        remedy = "Add the newer composites"
        if source.source and source.continue_with_sentinel2:
            remedy = "The services have nothing newer yet, and each refresh asks again"
        elif source.source:
            remedy = "MODIS ends in 2027, so set `continue_with_sentinel2 = true` or add rasters"
        message = (
            f"The newest NDVI is of {newest['date']:%Y-%m}, and a later month was due by {clock}. "
            f"{remedy}; forecasts do without NDVI once it is four months late."
        )
        findings.append(ndvi_finding("freshness", "warning", message))
    return findings


def check_continuation(
    sensors: pd.Series, offered: pd.DatetimeIndex, match: SensorMatch | None
) -> list[Finding]:
    """Say how Sentinel-2 was matched. `offered` are the continued months that it has values of."""
    is_taken = sensors[offered].eq("Sentinel-2").to_numpy()
    findings = []
    if match:
        message = (
            f"NDVI is from Sentinel-2 for {some_of(list(offered[is_taken].strftime('%Y-%m')))}. It "
            f"is matched to {match.months} earlier months, as {match.gain:.2f} x NDVI "
            f"{match.offset:+.3f}, and then differs from them by {match.rmse:.3f} (RMSE)."
        )
        findings.append(ndvi_finding("sensor", "note", message))
    if unmatched := list(offered[~is_taken].strftime("%Y-%m")):
        message = (
            f"Sentinel-2 is not used for {some_of(unmatched)}: matching it takes "
            f"{MIN_OVERLAP_MONTHS} earlier months in which both sensors saw half of the ROI. "
            "If no service has failed, draw a larger `roi`, or add rasters with `path`."
        )
        findings.append(ndvi_finding("sensor", "warning", message))
    return findings
