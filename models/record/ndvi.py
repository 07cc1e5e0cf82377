"""From composites of NDVI to one value a month for the landslide."""

from datetime import date

import numpy as np
import pandas as pd
from scipy import ndimage

from slopecast.models.arrays import Dates, Flags, Floats, Pixels

# Seven 16-day composites, or three on either side.
_FIT_SPAN_DAYS = 96
# Water, snow and bare rock have NDVI this near to zero.
_NEAR_ZERO = 0.1
# Sentinel-2's scene classes: vegetation, bare ground and water; cloud shadow, cloud and cirrus.
_CLEAR_CLASSES, _CLOUD_CLASSES = (4, 5, 6), (3, 8, 9, 10)
_NEIGHBOURS = np.ones((3, 3), bool)


def is_already_scaled(values: Pixels) -> bool:
    """Whether floats hold NDVI itself. Stored counts are whole, or large if they were resampled."""
    size = np.abs(values[np.isfinite(values)])
    fractional = size[size != np.round(size)]
    return bool((fractional < 1).sum() > (fractional > 1).sum())


def masked_as_zero(stored: Pixels, ndvi: Pixels) -> Flags:
    """The stored zeros that stand for no data. All three arrays are (height, width).

    A true zero lies among values near zero. So a zero is no data if none of its eight neighbours
    holds another value within 0.1 of it, or if it is part of a 2 x 2 block of zeros.
    """
    zero: Flags = (stored == 0) & np.isfinite(ndvi)
    if not zero.any():
        return zero
    similar = ~zero & (np.abs(ndvi - ndvi[zero][0]) < _NEAR_ZERO)
    in_block = ndimage.binary_opening(zero, np.ones((2, 2), bool))
    return np.asarray(in_block | (zero & ~ndimage.binary_dilation(similar, _NEIGHBOURS)))


def clear_sentinel2_pixels(classes: Pixels) -> Flags:
    """Ground or water by the scene classes, and two pixels from any cloud, whose edge they miss."""
    near_cloud = ndimage.binary_dilation(np.isin(classes, _CLOUD_CLASSES), _NEIGHBOURS, 2)
    return np.asarray(np.isin(classes, _CLEAR_CLASSES) & ~near_cloud)


def block_ndvi(red: Pixels, near_infrared: Pixels, clear: Flags, side: int) -> Pixels:
    """NDVI as a coarser sensor sees it: from the mean reflectances of each block's clear pixels.

    The inputs are (height x side, width x side), with both reflectances in one unit. The result is
    (height, width), with NaN where less than half of a block is clear.
    """
    usable = clear & np.isfinite(red + near_infrared)
    blocks = len(red) // side, side, -1, side
    count, red_sum, near_infrared_sum = (
        np.where(usable, values, 0).reshape(blocks).sum(axis=(1, 3))
        for values in (1, red, near_infrared)
    )
    valid = (count >= side**2 / 2) & (red_sum > 0) & (near_infrared_sum > 0)
    total = np.where(valid, near_infrared_sum + red_sum, np.nan)
    return np.asarray((near_infrared_sum - red_sum) / total, np.float32)


def good_vi_quality(codes: Pixels) -> Flags:
    """Produced and not cloudy by bits 0-1, and free of snow by bit 14, which those let pass."""
    bits = (
        np.nan_to_num(codes, nan=3, posinf=3, neginf=3).clip(-(2**15), 2**16 - 1).astype(np.int64)
    )
    good: Flags = ((bits & 0b11) <= 1) & ((bits >> 14) & 1 == 0)
    return good


def days_after_start(day_of_year: Pixels, start: date, composite_days: int) -> Pixels:
    """Days from the composite's start until each pixel was seen; 0 for an impossible day."""
    elapsed = day_of_year - start.timetuple().tm_yday
    # December's last composite reaches into January.
    year_days = date(start.year, 12, 31).timetuple().tm_yday
    elapsed = np.where(elapsed < 0, elapsed + year_days, elapsed)
    possible = (day_of_year >= 1) & (elapsed < 2 * composite_days)
    return np.where(possible, elapsed, 0).astype(np.float32)


def monthly_ndvi(
    starts: Dates, ndvi: Pixels, seen_after_days: Pixels, area: Floats, filled: Pixels | None = None
) -> pd.DataFrame:
    """Each pixel's maximum in each month, and then their mean, weighted by `area` in the ROI.

    `starts` is (composites,) and `area` is (pixels,), in any unit. The other arrays are
    (composites, pixels). `ndvi` is NaN where a pixel was dropped, and `filled` is `ndvi` with such
    gaps reconstructed. Gives a row a month: its last day as `date`, `ndvi`, and `valid_fraction`,
    which is the share of the area that was really seen.
    """
    seen_on = starts.astype("datetime64[D]")[:, None] + seen_after_days.astype("timedelta64[D]")
    month = seen_on.astype("datetime64[M]")
    months = np.arange(starts.min().astype("datetime64[M]"), month.max() + 1)
    place = (month - months[0]).astype(np.int64), np.arange(len(area))

    def maximum(values: Pixels) -> Pixels:
        highest = np.full((len(months), len(area)), np.nan, np.float32)
        np.fmax.at(highest, place, values)
        return highest

    def area_mean(values: Pixels | Flags) -> Floats:
        total = np.einsum("mp,p->m", np.nan_to_num(values), area)
        with np.errstate(invalid="ignore"):  # A month without a valid pixel is 0 / 0.
            return np.asarray(total / np.einsum("mp,p->m", np.isfinite(values), area))

    observed = maximum(ndvi)
    return pd.DataFrame(
        {
            "date": ((months + 1).astype("datetime64[D]") - 1).astype("datetime64[us]"),
            "ndvi": area_mean(observed if filled is None else maximum(filled)),
            "valid_fraction": area_mean(np.isfinite(observed)),
        }
    )


def savitzky_golay(starts: Dates, ndvi: Pixels, causal: bool = True) -> Pixels:
    """Fill each gap from a polynomial through the pixel's valid values; those stay as they are.

    `starts` is (composites,). `ndvi` and the result are (composites, pixels), with NaN for a gap.
    The fit is by least squares in true time, which is the Savitzky-Golay filter where composites
    are evenly spaced. A causal fit sees no later composite, and is a line, because it extrapolates.
    Neither kind leaves the range of the values that it was fitted to.
    """
    days = starts.astype("datetime64[D]").astype(np.int64)
    terms = 2 if causal else 3
    filled = ndvi.copy()
    for row in np.flatnonzero(np.isnan(ndvi).any(axis=1)):
        time = (days - days[row]) / _FIT_SPAN_DAYS
        near = (time >= -1) & (time < 0) if causal else np.abs(time) <= 0.5
        # Two products may share a date, and a fit needs distinct ones.
        on_day = days[near] == np.unique(days[near])[:, None]
        support = (on_day @ np.isfinite(ndvi[near])).sum(axis=0)
        gaps = np.isnan(ndvi[row]) & (support > terms)
        if not gaps.any():
            continue
        values = ndvi[near][:, gaps]
        basis = np.vander(time[near], terms, increasing=True)
        normal = np.einsum("tp,ti,tj->pij", np.isfinite(values), basis, basis)
        fitted = np.linalg.solve(normal, (np.nan_to_num(values).T @ basis)[..., None])[:, 0, 0]
        filled[row, gaps] = fitted.clip(np.nanmin(values, axis=0), np.nanmax(values, axis=0))
    return filled
