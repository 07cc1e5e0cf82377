from datetime import date

import numpy as np
import pytest
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from slopecast.models.record.ndvi import (
    days_after_start,
    is_already_scaled,
    monthly_ndvi,
    savitzky_golay,
)
from slopecast.storage.sources.ndvi.patch import PixelGrid
from slopecast.storage.sources.ndvi.roi import Roi

STARTS = np.datetime64("2020-01-01") + 16 * np.arange(23)
seeds = st.integers(0, 10_000)


def cloudy_series(seed):
    random = np.random.default_rng(seed)
    ndvi = random.uniform(0.1, 0.9, (len(STARTS), 5)).astype(np.float32)
    return np.where(random.random(ndvi.shape) < 0.3, np.nan, ndvi)


def test_the_maximum_comes_before_the_weighted_mean_and_an_empty_month_is_missing():
    starts = np.array(["2020-01-01", "2020-01-17", "2020-02-02", "2020-04-06"], "datetime64[D]")
    ndvi = np.array([[0.8, 0.2], [0.1, 0.4], [np.nan, np.nan], [np.nan, 0.6]], np.float32)
    months = monthly_ndvi(starts, ndvi, np.zeros_like(ndvi), np.array([0.75, 0.25]))
    assert list(months["date"].dt.day) == [31, 29, 31, 30]
    assert list(months["ndvi"]) == pytest.approx([0.7, np.nan, np.nan, 0.6], nan_ok=True)
    assert list(months["valid_fraction"]) == [1, 0, 0, 0.25]


@pytest.mark.parametrize(
    ("start", "days"), [(date(2007, 12, 19), [0, 12, 15]), (date(2008, 12, 18), [0, 12, 16])]
)
def test_pixel_days_wrap_into_january_and_impossible_ones_are_ignored(start, days):
    seen = np.array([353, 365, 3, -1, np.nan, 352, 32767], np.float32)
    assert list(days_after_start(seen, start, 16)) == [*days, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("values", "scaled"),
    [
        ([0.52, -0.3, np.nan], True),
        ([0.52, -9999, 255, 255], True),
        ([5200, 1, 0, -3000], False),
        ([5200.5, 4100.25, 0.4], False),
    ],
)
def test_scaled_floats_are_told_from_stored_counts(values, scaled):
    assert is_already_scaled(np.array(values, np.float32)) == scaled


@given(seeds, st.integers(1, 22))
def test_causal_reconstruction_ignores_later_composites_and_keeps_good_pixels(seed, known):
    ndvi = cloudy_series(seed)
    filled = savitzky_golay(STARTS, ndvi)
    np.testing.assert_array_equal(filled[:known], savitzky_golay(STARTS[:known], ndvi[:known]))
    np.testing.assert_array_equal(filled[np.isfinite(ndvi)], ndvi[np.isfinite(ndvi)])
    assert np.nanmin(ndvi) <= np.nanmin(filled) and np.nanmax(filled) <= np.nanmax(ndvi)
    assert np.isnan(filled).sum() < np.isnan(ndvi).sum()


def test_a_centred_fill_is_a_fixed_point_of_scipys_filter():
    ndvi = (0.1 + 0.03 * np.arange(23) + np.random.default_rng(0).normal(0, 0.02, 23))[:, None]
    ndvi[10] = np.nan
    filled = savitzky_golay(STARTS, ndvi.astype(np.float32), causal=False)[:, 0]
    assert filled[10] == pytest.approx(savgol_filter(filled, 7, 2)[10], abs=1e-6)


def test_too_few_distinct_dates_leave_a_gap():
    ndvi = np.array([[0.3], [0.4], [0.5], [np.nan]], np.float32)
    assert np.isnan(savitzky_golay(STARTS[[0, 0, 0, 1]], ndvi)[-1, 0])


@given(seeds)
def test_area_weights_agree_with_exactextract(seed):
    random = np.random.default_rng(seed)
    roi = Roi([0.0, 0.0, 1.0, 1.0])
    hull = shapely.multipoints(
        4 + random.uniform(-1, 1, (6, 2)) * random.uniform(0.1, 4)
    ).convex_hull
    roi.shape = hull - hull.centroid.buffer(hull.area**0.5 / 5)
    values = random.random((8, 8))
    feature = {"type": "Feature", "properties": {}, "geometry": roi.shape.__geo_interface__}
    [exact] = exact_extract(NumPyRasterSource(values, 0, 0, 8, 8), feature, "mean")
    weights = roi.coverage(PixelGrid("EPSG:4326", (1.0, 0.0, 0.0, 0.0, -1.0, 8.0), 8, 8))
    assert np.average(values, weights=weights) == pytest.approx(exact["properties"]["mean"])
