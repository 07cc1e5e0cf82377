"""The hand-over from MODIS to Sentinel-2, on a loopback server with real COGs of synthetic pixels.

Sentinel-2 reads 1.2 x NDVI - 0.05 here, where MODIS reads NDVI.
"""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest
from ndvi_rasters import load, modis_pixel, sampled_pixels, texture, write_raster
from ndvi_services import DAY, NDVI, Replay, calendar
from rasterio import Affine, MemoryFile, warp

from slopecast.storage.sources.ndvi import continuation, gather, schedule
from slopecast.storage.store.store import Store

UTM, SIDE_M = "EPSG:32649", 2400
[EAST_M], [NORTH_M] = warp.transform("EPSG:4326", UTM, [110.54], [31.0305])
VEGETATION, CLOUD = 4, 9
# The tests start the overlap here, since each month takes many requests.
OVERLAP = date(2026, 1, 1)
JUNE = date(2027, 6, 30)


def truth(day):
    return round(0.5 + 0.2 * np.sin(day.month * np.pi / 6), 3)


def modis_layer(name, start, rows, _columns):
    values = {NDVI: round(truth(start) * 1e4), DAY: start.timetuple().tm_yday}
    return np.full(rows.shape, values.get(name, 0))


def placed(pixel_m, east_m=0):
    return Affine(pixel_m, 0, EAST_M - SIDE_M / 2 + east_m, 0, -pixel_m, NORTH_M + SIDE_M / 2)


def cog(values, pixel_m, dtype, east_m):
    side = SIDE_M // pixel_m
    layout = {"height": side, "width": side, "count": 1, "blocksize": 128, "nodata": 0}
    place = {"crs": UTM, "transform": placed(pixel_m, east_m)}
    with MemoryFile() as file:
        with file.open(
            driver="COG", dtype=dtype, resampling="nearest", **layout, **place
        ) as raster:
            raster.write(np.broadcast_to(values, (side, side)).round().astype(dtype), 1)
        return file.read()


def scene_files(ndvi, classes=VEGETATION, east_m=0):
    """Red and near infrared add up to a reflectance of 0.4, and are stored with ESA's offset."""
    return {
        "SCL": cog(classes, 20, "uint8", east_m),
        "B04": cog(1000 + 2000 * (1 - ndvi), 10, "uint16", east_m),
        "B08": cog(1000 + 2000 * (1 + ndvi), 10, "uint16", east_m),
    }


uniform_scene = cache(scene_files)


def scene_id(day, tile="T49RDQ"):
    return f"S2B_MSIL2A_{day:%Y%m%d}T031529_R118_{tile}_{day:%Y%m%d}T061204"


def expected(first, last):
    months = pd.date_range(first, last, freq="ME")
    return pytest.approx({f"{month:%Y-%m}": truth(month) for month in months}, abs=2e-3)


@pytest.fixture
def replay(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for module in gather, continuation:
        monkeypatch.setattr(module, "OVERLAP_START", OVERLAP)
    with Replay() as server:
        server.today, server.layer = date(2028, 6, 1), modis_layer
        monkeypatch.setattr(schedule, "today", lambda: server.today)
        # The service lists even composites after the missions, so that asking for them shows.
        server.ornl = [
            composite
            for product in ("MOD13Q1", "MYD13Q1")
            for composite in calendar(product, OVERLAP, date(2027, 12, 31))
        ]
        server.scenes = {
            scene_id(day): uniform_scene(1.2 * truth(day) - 0.05)
            for day in pd.date_range(OVERLAP, "2027-12-31", freq="MS") + timedelta(9)
        }
        yield server
        server.shutdown()


@pytest.fixture
def fetch(replay, tmp_path):
    def run(start=date(2026, 12, 1), clock=JUNE, source="ornl", **settings):
        return load(tmp_path, start, clock, source=source, services=replay.settings(), **settings)

    return run


def sensors(loaded):
    return dict(zip(loaded.ndvi, loaded.table["sensor"].fillna(""), strict=True))


def test_the_series_goes_on_without_a_step_or_an_ended_mission(replay, fetch, tmp_path):
    replay.today = date(2027, 1, 4)
    assert set(sensors(fetch(clock=replay.today)).values()) == {"MODIS"}
    assert not replay.requests["search"]

    replay.today = date(2028, 6, 1)
    loaded = fetch(clock=date(2027, 12, 31))
    assert loaded.ndvi == expected(OVERLAP, "2027-12-31")
    assert list(loaded.table["sensor"]) == ["MODIS"] * 13 + ["Sentinel-2"] * 11
    assert list(loaded.findings["check"]) == ["sensor"]
    assert "matched to 13 earlier months, as 0.83 x NDVI +0.04" in loaded.said("sensor", "note")
    assert Store(str(tmp_path / "store")).get(loaded.outputs["map"])["date"] == "2027-12-10"
    asked = sorted((parts[1], query["endDate"]) for parts, query in replay.requests["subset"])
    assert dict(asked) == {"MOD13Q1": "A2027017", "MYD13Q1": "A2027233"}

    replay.requests.clear()
    assert fetch(clock=date(2027, 12, 31)).outputs == loaded.outputs
    assert not replay.requests


@pytest.mark.parametrize("reconstruct", [False, True])
def test_a_month_is_the_same_on_its_day_in_a_replay_and_later(replay, fetch, reconstruct):
    random = np.random.default_rng(0)
    replay.scenes = {name: uniform_scene(random.integers(3, 9) / 10) for name in replay.scenes}
    replay.ornl = [composite for composite in replay.ornl if composite[1].month != 8]
    all_scenes, live = replay.scenes, {}
    for today in date(2026, 9, 24), date(2027, 3, 24), date(2027, 5, 24):
        replay.today = today
        replay.scenes = {name: all_scenes[name] for name in all_scenes if name < scene_id(today)}
        table = fetch(clock=today, reconstruct=reconstruct).table
        live[today] = table[table["available_on"] <= pd.Timestamp(today)]
    replay.today, replay.scenes = date(2028, 6, 1), all_scenes
    final = fetch(reconstruct=reconstruct).table
    for today, then in live.items():
        assert then["sensor"].iloc[-1] == "Sentinel-2"
        pd.testing.assert_frame_equal(then, final[: len(then)])
        pd.testing.assert_frame_equal(then, fetch(as_of=today, reconstruct=reconstruct).table)


def test_a_mission_that_fails_early_is_followed_too(replay, fetch):
    replay.ornl = [composite for composite in replay.ornl if composite[1] < date(2026, 11, 1)]
    loaded = fetch(clock=date(2026, 12, 31))
    assert list(loaded.table["sensor"][-3:]) == ["MODIS", "Sentinel-2", "Sentinel-2"]
    # Ten months give an offset and no gain.
    assert loaded.ndvi["2026-12"] == pytest.approx(truth(date(2026, 12, 1)), abs=0.01)


def test_a_record_that_starts_after_modis_has_sentinel2_alone(replay, fetch):
    loaded = fetch(start=date(2027, 6, 1), source="planetary-computer")
    assert loaded.ndvi["2027-06"] == pytest.approx(0.55, abs=1e-3)
    assert sensors(loaded) == dict.fromkeys(["2027-04", "2027-05", "2027-06"], "Sentinel-2")
    assert set(replay.requests) == {"search", "token", "scene"}
    assert loaded.findings.empty


def test_fine_pixels_land_on_the_modis_pixels_that_hold_them(replay, fetch):
    east, north = placed(10) @ (np.indices((240, 240))[::-1].reshape(2, -1) + 0.5)
    ndvi = texture(*modis_pixel(*warp.transform(UTM, "EPSG:4326", east, north))) / 1e4
    replay.scenes = {scene_id(JUNE): scene_files(ndvi.reshape(240, 240))}
    loaded = fetch(start=JUNE)
    assert loaded.ndvi["2027-06"] == pytest.approx(
        texture(*sampled_pixels()).mean() / 1e4, abs=0.01
    )
    one_pixel = fetch(start=JUNE, roi=[110.54, 31.03, 110.54001, 31.03001]).ndvi["2027-06"]
    assert one_pixel == pytest.approx(texture(*modis_pixel(110.54, 31.03)) / 1e4, abs=0.04)


@pytest.mark.parametrize("scene_class", [0, 1, 2, 3, 7, 8, 9, 10, 11])
def test_cloud_shadow_and_snow_are_masked_and_cost_no_download(replay, fetch, scene_class):
    replay.scenes = {
        scene_id(date(2027, 5, 5)): uniform_scene(0.4),
        scene_id(date(2027, 5, 10)): uniform_scene(0.9, scene_class),
        scene_id(date(2027, 6, 10)): uniform_scene(0.9, scene_class),
    }
    loaded = fetch(start=JUNE)
    assert loaded.ndvi == pytest.approx({"2027-05": 0.4, "2027-06": np.nan}, nan_ok=True)
    assert len({tuple(parts) for parts, _ in replay.requests["scene"]}) == 3 + 2


def test_a_clouds_edge_is_masked_and_neighbouring_tiles_are_joined(replay, fetch):
    classes = np.where(np.arange(120) < 60, CLOUD, VEGETATION)
    replay.scenes = {
        # What the classes call clear is still wrong for 30 m beyond the cloud.
        scene_id(date(2027, 5, 5)): scene_files(np.where(np.arange(240) < 123, 0.9, 0.4), classes),
        scene_id(JUNE, "T49RCQ"): scene_files(0.6, east_m=400 - SIDE_M // 2),
        scene_id(JUNE, "T49RDQ"): scene_files(0.6, east_m=SIDE_M // 2 - 400),
        scene_id(JUNE, "T49REQ"): scene_files(0.9, east_m=50_000),
    }
    may, june = fetch(start=JUNE).table.itertuples()
    assert (may.ndvi, june.ndvi, june.valid_fraction) == pytest.approx((0.4, 0.6, 1), abs=1e-3)
    assert 0 < may.valid_fraction < 0.5


def test_an_outage_falls_back_on_aqua_and_the_next_run_recovers(replay, fetch):
    replay.down["scene"] = 503
    during = fetch(clock=date(2027, 10, 31))
    assert "failed to give Sentinel-2 scenes: status 503" in during.said("service")
    assert list(sensors(during).items())[-1] == ("2027-08", "MODIS")
    assert "each refresh asks again" in during.said("freshness")
    replay.down.clear()
    assert fetch(clock=date(2027, 10, 31)).ndvi == expected(OVERLAP, "2027-10-31")


def test_a_late_scene_is_fetched_while_its_month_is_recent(replay, fetch):
    replay.today = date(2027, 8, 15)
    fetch(start=JUNE)
    replay.scenes[scene_id(JUNE)] = uniform_scene(0.9)
    replay.requests.clear()
    assert fetch(start=JUNE).ndvi["2027-06"] == pytest.approx(0.9)
    assert {parts[1] for parts, _ in replay.requests["scene"]} == {scene_id(JUNE)}
    assert len(replay.requests["search"]) == 2  # April has settled.


def test_sentinel2_is_not_used_where_it_cannot_be_matched(replay, fetch):
    replay.scenes = {scene_id(JUNE): uniform_scene(0.9)}
    loaded = fetch(satellites=["terra"])
    assert np.isnan(loaded.ndvi["2027-06"])
    assert "Sentinel-2 is not used for 2027-06" in loaded.said("sensor")


def test_the_users_rasters_come_first_and_sentinel2_can_be_declined(replay, fetch, tmp_path):
    declined = fetch(clock=date(2027, 12, 31), continue_with_sentinel2=False)
    assert "set `continue_with_sentinel2 = true`" in declined.said("freshness")
    assert not replay.requests["search"]

    write_raster(tmp_path / "ndvi/VJ113A1_NDVI_2027_121.tif", 4200)
    loaded = fetch(start=JUNE, clock=date(2027, 5, 31), path=tmp_path / "ndvi/*.tif")
    assert (loaded.ndvi["2027-05"], sensors(loaded)["2027-05"]) == (pytest.approx(0.42), "VIIRS")
