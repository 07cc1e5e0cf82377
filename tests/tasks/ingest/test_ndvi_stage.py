"""The stage's promises: no look-ahead, no needless reading, and no fault that stops a run."""

import os
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import shapely
from ndvi_rasters import CORNER, ROI, SHAPE, indices, load, modis_pixel, texture, write_raster
from ndvi_services import calendar
from rasterio import Affine

from slopecast.storage.sources.ndvi import gather, user_rasters
from slopecast.storage.store.store import Store


def dated(folder, day):
    return folder / f"ndvi/MOD13Q1_NDVI_2020_{day:03}.tif"


@pytest.fixture
def series(tmp_path):
    """January is 0.17 and February 0.49."""
    return [write_raster(dated(tmp_path, day), day * 100) for day in (1, 17, 33, 49)]


@pytest.fixture
def opened(monkeypatch):
    paths, read = [], user_rasters.read_raster
    monkeypatch.setattr(
        user_rasters, "read_raster", lambda path, *rest: paths.append(path) or read(path, *rest)
    )
    return paths


@pytest.mark.parametrize("reconstruct", [False, True])
def test_a_month_depends_on_nothing_published_after_it_is_available(tmp_path, reconstruct):
    random = np.random.default_rng(0)
    starts = [start for _, start in calendar("MOD13Q1", date(2019, 10, 1), date(2020, 2, 29))]
    settings = {"reconstruct": reconstruct}
    replays = {}
    for start in starts:
        seen = (pd.Timestamp(start) + pd.to_timedelta(np.arange(16), "D")).day_of_year.to_numpy()
        layers = [
            random.integers(0, 9000, SHAPE),
            random.integers(0, 4, SHAPE),
            random.choice(seen, SHAPE),
        ]
        write_raster(tmp_path / f"ndvi/{start}.tif", layers, names=["NDVI", "Rely", "DOY"])
        # The last day on which the next composite has not been published.
        today = start + timedelta(24 + 12)
        live = load(tmp_path, clock=today, **settings).table
        replays[today] = live[live["available_on"] <= pd.Timestamp(today)]
    final = load(tmp_path, **settings).table
    assert final["available_on"][0] == pd.Timestamp("2019-11-24")
    for today, then in replays.items():
        pd.testing.assert_frame_equal(then, final[final["available_on"] <= pd.Timestamp(today)])
        pd.testing.assert_frame_equal(then, load(tmp_path, as_of=today, **settings).table)


def test_a_month_appears_in_a_replay_on_the_day_it_is_available(tmp_path, series):
    assert list(load(tmp_path, as_of=date(2020, 3, 23)).ndvi) == ["2020-01"]
    assert list(load(tmp_path, as_of=date(2020, 3, 24)).ndvi) == ["2020-01", "2020-02"]
    late = load(tmp_path, as_of=date(2020, 3, 24), publication_delay_days=10)
    assert list(late.ndvi) == ["2020-01"]


def test_reconstruction_fills_a_cloudy_month_and_still_says_that_nothing_was_seen(tmp_path, series):
    for day in 65, 81:
        write_raster(dated(tmp_path, day), -3000)
    plain = load(tmp_path, clock=date(2020, 5, 1))
    assert np.isnan(plain.ndvi["2020-03"])
    assert "NDVI is missing for 2020-03" in plain.said("gaps")
    march = load(tmp_path, reconstruct=True).table.iloc[-1]
    assert (march["ndvi"], march["valid_fraction"]) == pytest.approx((0.49, 0))


def test_only_changed_files_are_read_again(tmp_path, series, opened):
    first = load(tmp_path)
    assert first.findings.empty
    opened.clear()
    assert load(tmp_path).outputs == first.outputs
    load(tmp_path, clock=date(2020, 4, 1), good_reliability=[0], fill=[4900])
    assert not opened

    # The same size and time of modification, as `cp -p` may leave.
    before = series[1].stat()
    write_raster(series[1], 8000)
    os.utime(series[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    added = write_raster(dated(tmp_path, 65), 6500)
    series[3].unlink()
    assert load(tmp_path).ndvi == pytest.approx({"2020-01": 0.8, "2020-02": 0.33, "2020-03": 0.65})
    assert opened == [str(series[1]), str(added)]


def test_a_changed_roi_file_or_link_target_is_noticed(tmp_path):
    target = write_raster(tmp_path / "elsewhere.tif", texture(*indices()))
    (tmp_path / "ndvi").mkdir()
    dated(tmp_path, 1).symlink_to(target)
    roi = tmp_path / "roi.geojson"
    for longitude in 110.53, 110.54:
        roi.write_text(shapely.to_geojson(shapely.Point(longitude, 31.03).buffer(1e-6)))
        expected = texture(*modis_pixel(longitude, 31.03)) / 1e4
        assert load(tmp_path, roi=str(roi)).ndvi["2020-01"] == pytest.approx(expected)
    write_raster(target, 1234)
    assert load(tmp_path, roi=str(roi)).ndvi["2020-01"] == pytest.approx(0.1234)


def test_files_of_one_size_on_different_grids_are_not_confused(tmp_path):
    corners = {1: CORNER, 33: (CORNER[0] + 3, CORNER[1] - 2), 65: CORNER}
    for day, corner in corners.items():
        write_raster(dated(tmp_path, day), texture(*indices(corner)), corner=corner)
    january, february, march = load(tmp_path).table["ndvi"]
    assert january == february == march

    moved = "<PAMDataset><GeoTransform>0, 231, 0, 0, 0, -231</GeoTransform></PAMDataset>"
    dated(tmp_path, 65).with_suffix(".tif.aux.xml").write_text(moved)
    assert "2020_065.tif: the ROI lies outside it" in load(tmp_path).said("raster")


def test_deleted_objects_are_made_again(tmp_path, series):
    first = load(tmp_path)
    for file in (tmp_path / "store/objects").iterdir():
        file.unlink()
    assert load(tmp_path).outputs == first.outputs


@pytest.mark.parametrize("kept", [0, 0.01, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_named_and_the_rest_are_used(tmp_path, series, kept):
    content = series[3].read_bytes()
    series[3].write_bytes(content[: int(kept * len(content))])
    loaded = load(tmp_path)
    assert f"{series[3]}: it is cut short" in loaded.said("raster")
    assert loaded.ndvi == pytest.approx({"2020-01": 0.17, "2020-02": 0.33})


def test_a_file_that_goes_bad_or_a_folder_that_vanishes_loses_nothing(tmp_path, series):
    before = load(tmp_path).ndvi
    series[3].write_bytes(b"<html>Sign in</html>")
    broken = load(tmp_path)
    assert "uses what was read from it before" in broken.said("raster")
    (tmp_path / "ndvi").rename(tmp_path / "unmounted")
    vanished = load(tmp_path)
    assert "uses what was read before" in vanished.said("files", "error")
    assert broken.ndvi == vanished.ndvi == before


@pytest.mark.parametrize(
    ("values", "profile", "check", "severity", "remedy"),
    [
        (5000, {"corner": (0, 100_000)}, "raster", "error", "the ROI lies outside it"),
        (5000, {"crs": "+proj=ortho +lon_0=-70"}, "raster", "error", "Check `roi`"),
        (5000, {"crs": None}, "raster", "error", "no coordinate system"),
        (5000, {"names": ["EVI"]}, "files", "error", "takes in the NDVI layer"),
        (-3000, {}, "values", "error", "No pixel of the ROI is ever valid"),
        (0, {}, "values", "error", "No pixel of the ROI is ever valid"),
        (65, {}, "scale", "warning", "set the product's `scale`"),
    ],
)
def test_rasters_that_cannot_be_right_are_reported(
    tmp_path, values, profile, check, severity, remedy
):
    write_raster(dated(tmp_path, 1), values, **profile)
    assert remedy in load(tmp_path).said(check, severity)


def test_no_rasters_give_an_empty_table_and_an_error(tmp_path):
    loaded = load(tmp_path)
    assert list(loaded.table) == ["date", "ndvi", "valid_fraction", "available_on", "sensor"]
    assert loaded.table.empty and "map" not in loaded.outputs
    assert f"{tmp_path}/ndvi/*" in loaded.said("files", "error")


def test_an_unforeseen_fault_is_reported_and_not_remembered(tmp_path, series, monkeypatch, caplog):
    with monkeypatch.context() as broken:
        broken.setattr(user_rasters, "read_raster", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in load(tmp_path).said("unexpected", "error")
    assert "Traceback" in caplog.text
    assert load(tmp_path).findings.empty


def test_importing_the_readers_changes_no_warning_filter_or_logger():
    script = """
import logging, warnings
import fsspec, pandas, pyhdf.SD, pystac_client, rasterio.warp, requests, scipy.ndimage, shapely
filters = list(warnings.filters)
from slopecast.storage.sources.ndvi import formats, gather, ornl, planetary, summary
assert warnings.filters == filters
assert not any(logging.getLogger(name).filters for name in list(logging.root.manager.loggerDict))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_freshness_follows_the_records_clock(tmp_path, series):
    assert not load(tmp_path, clock=date(2020, 4, 23)).said("freshness")
    assert "newest NDVI is of 2020-02" in load(tmp_path, clock=date(2020, 4, 24)).said("freshness")
    assert "No month of NDVI" in load(tmp_path, clock=date(2012, 1, 1)).said("freshness")


def test_a_window_over_the_limit_is_refused(tmp_path):
    centimetres = {"crs": "EPSG:4326", "transform": Affine(1e-7, 0, 110.54, 0, -1e-7, 31.03)}
    write_raster(dated(tmp_path, 1), 5000, **centimetres)
    assert "the limit is 250,000" in load(tmp_path).said("raster", "error")


def test_reading_stops_at_the_limit_on_all_windows(tmp_path, series, opened, monkeypatch):
    for module in user_rasters, gather:
        monkeypatch.setattr(module, "MAX_TOTAL_PIXELS", 400)
    assert "Draw a smaller `roi`" in load(tmp_path).said("settings", "error")
    assert len(opened) == 2


def test_the_map_shows_the_newest_clear_composite_in_place(tmp_path):
    write_raster(dated(tmp_path, 1), texture(*indices()))
    write_raster(dated(tmp_path, 17), -3000)
    picture = Store(str(tmp_path / "store")).get(load(tmp_path).outputs["map"])
    west, east, south, north = picture["extent"]
    values = np.array(picture["values"], float)
    rows, columns = (np.indices(values.shape) + 0.5) / len(values)
    truth = texture(*modis_pixel(west + columns * (east - west), north - rows * (north - south)))
    assert picture["date"] == "2020-01-01"
    assert np.isclose(values, truth / 1e4, atol=1e-3).mean() > 0.95
    assert shapely.Polygon(*picture["outline"]).equals(shapely.box(*ROI))
    assert shapely.box(west, south, east, north).contains_properly(shapely.box(*ROI))
