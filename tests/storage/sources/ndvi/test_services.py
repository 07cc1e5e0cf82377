"""The remote clients, against loopback servers. No test has a live service's address."""

import json
import logging
import threading
import time
from datetime import date, timedelta
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from ndvi_rasters import ROI, load, sampled_pixels, write_raster
from ndvi_services import NDVI, RELIABILITY, SECRET, Replay, calendar, layer

from slopecast.storage.sources import http
from slopecast.storage.sources.ndvi import ornl, planetary

FIRST, LAST = date(2020, 1, 1), date(2020, 3, 31)
TERRA, AQUA = calendar("MOD13Q1", FIRST, LAST), calendar("MYD13Q1", FIRST, LAST)
# The edge between h27v05 and h28v05 runs through this box.
ON_TILE_EDGE = [116.697, 31.028, 116.703, 31.033]
SOURCES = ["planetary-computer", "ornl"]


@pytest.fixture
def replay(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Replay() as server:
        server.catalogue, server.ornl = list(TERRA), list(TERRA)
        yield server
        server.shutdown()


@pytest.fixture
def fetch(replay, tmp_path):
    def run(source="planetary-computer", services=None, **settings):
        services = replay.settings(**{"fill_gaps": False} | (services or {}))
        settings = {"satellites": ["terra"], "roi": replay.roi} | settings
        return load(tmp_path, source=source, services=services, **settings)

    return run


def expected(slots, roi=ROI):
    pixels, months = sampled_pixels(roi), {}
    for _, start in slots:
        clear = layer(RELIABILITY, start, *pixels) == 0
        ndvi = np.where(clear, layer(NDVI, start, *pixels) / 1e4, np.nan)
        month = f"{start + timedelta(5):%Y-%m}"
        months[month] = np.fmax(months.get(month, ndvi), ndvi)
    return pytest.approx({month: np.nanmean(each) for month, each in months.items()}, abs=1e-3)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("roi", [ROI, ON_TILE_EDGE])
def test_both_satellites_give_the_planted_values(replay, fetch, source, roi):
    replay.catalogue = replay.ornl = TERRA + AQUA
    replay.roi = roi
    loaded = fetch(source, satellites=["terra", "aqua"])
    assert loaded.ndvi == expected(TERRA + AQUA, roi)
    assert loaded.findings.empty
    assert len({tile // 4800 for tile in sampled_pixels(roi)[1].flat}) == 1 + (roi != ROI)


def test_pages_are_followed_and_the_newest_reprocessing_is_read(replay, fetch):
    replay.catalogue += AQUA
    replay.reprocessed = [start for _, start in TERRA]
    assert fetch().ndvi == expected(TERRA)
    assert len(replay.requests["search"]) > 3
    assert len(replay.blobs()) == 3 * len(TERRA)
    assert replay.tokens == 2  # One shows that the service is up, and one signs every file.


def test_only_the_window_of_a_large_raster_is_downloaded(replay, fetch):
    replay.catalogue, replay.reach = TERRA[:1], 512  # The ROI lies where four blocks meet.
    assert fetch().ndvi == expected(TERRA[:1])
    assert replay.blob_bytes < 0.15 * 1024 * 1024 * 5


def test_requests_run_at_once(replay, fetch):
    replay.catalogue = TERRA[:3]
    replay.gate = threading.Barrier(3)
    assert fetch().ndvi == expected(TERRA[:3])
    assert not replay.gate.broken


@pytest.mark.parametrize("source", SOURCES)
def test_a_refresh_fetches_only_new_composites(replay, fetch, source):
    replay.catalogue = replay.ornl = calendar("MOD13Q1", FIRST, date(2020, 4, 30))
    before = fetch(source)
    replay.requests.clear()
    assert fetch(source).outputs == before.outputs
    assert not replay.requests

    assert fetch(source, clock=date(2020, 4, 30)).ndvi == expected(replay.ornl)
    days = {parts[1].split(".")[1] for parts, _ in replay.requests["blob"]}
    days |= {
        query[end] for _, query in replay.requests["subset"] for end in ("startDate", "endDate")
    }
    assert days == {"A2020097", "A2020113"}


def test_ornl_is_asked_for_ten_dates_at_a_time(replay, fetch):
    replay.ornl = calendar("MOD13Q1", FIRST, date(2021, 12, 31))
    assert fetch("ornl", clock=date(2020, 12, 31)).ndvi == expected(replay.ornl[:23])
    assert len(replay.requests["subset"]) == 3


def test_ornl_fills_the_gaps_of_the_catalogue(replay, fetch):
    replay.roi = ON_TILE_EDGE
    replay.catalogue = TERRA[:1] + TERRA[3:]
    replay.absent = [(TERRA[4][1], "h28v05")]
    assert "2020-01-17, 2020-02-02, 2020-03-05" in fetch().said("gaps", "note")

    filled = fetch(services={"fill_gaps": True})
    assert filled.ndvi == expected(TERRA, ON_TILE_EDGE)
    assert filled.findings.empty
    spans = {(query["startDate"], query["endDate"]) for _, query in replay.requests["subset"]}
    assert spans == {("A2020017", "A2020033"), ("A2020065", "A2020065")}


def test_ornl_stands_in_when_the_catalogue_is_down(replay, fetch):
    replay.down["search"] = 503
    loaded = fetch(services={"fill_gaps": True})
    assert loaded.ndvi == expected(TERRA)
    assert "Planetary Computer failed: status 503" in loaded.said("service", "note")


@pytest.mark.parametrize("fault", [429, 500, 503, "dropped"])
@pytest.mark.parametrize("source", SOURCES)
def test_transient_faults_are_retried(replay, fetch, monkeypatch, source, fault):
    monkeypatch.setattr(http, "_LONGEST_PAUSE_S", 0)
    for route in "search", "token", "blob", "dates", "subset":
        replay.faults[route] = [fault, fault, fault]
    loaded = fetch(source, services={"retries": 3, "connections": 1})
    assert loaded.ndvi == expected(TERRA)
    assert loaded.findings.empty


def test_pauses_double_and_respect_retry_after(replay, fetch, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    replay.faults["dates"] = [500, 502, 429, 503]
    assert fetch("ornl", services={"retries": 4, "backoff_s": 1.0}).ndvi == expected(TERRA)
    assert pauses == [2, 7, 8]  # The first retry comes at once.


@pytest.mark.parametrize(
    ("route", "fault", "cause"),
    [
        ("search", 500, "status 500"),
        ("search", "silent", "no answer"),
        ("token", "html", "not in the service's format"),
        ("blob", 404, "status 404"),
        ("blob", 403, "status 403"),
        ("blob", "zeros", "MOD13Q1.A2020097.h27v05"),
        ("dates", "silent", "no answer"),
        ("subset", "html", "not in the service's format"),
        ("subset", "cut", "no answer"),
        ("search", "html", "not in the service's format"),
        ("search", "cut", "no answer"),
        ("blob", "html", "could not be read"),
        ("blob", "cut", "could not be read"),
        ("subset", 400, "status 400"),
    ],
)
def test_an_outage_runs_on_what_is_stored_and_says_so(replay, fetch, route, fault, cause):
    source, april = SOURCES[route in ("dates", "subset")], date(2020, 4, 30)
    replay.catalogue = replay.ornl = calendar("MOD13Q1", FIRST, april)
    before = fetch("ornl")
    replay.down[route] = fault
    impatient = {"timeout_s": 0.1, "retries": 0} if fault == "silent" else {}
    during = fetch(source, impatient, clock=april)
    pd.testing.assert_frame_equal(during.table, before.table)
    assert cause in during.said("service")
    assert "stored composites, up to 2020-03-21, and lacks MOD13Q1.A2020113" in during.said(
        "service"
    )

    replay.down.clear()
    after = fetch(source, clock=april)
    assert after.ndvi == expected(replay.ornl)
    assert after.findings.empty


def test_a_fault_in_the_middle_of_a_raster_stores_none_of_it(replay, fetch):
    replay.catalogue, replay.reach = TERRA[:1], 512
    replay.faults["blob"], replay.down["blob"] = [None, None], 500  # After its size and header.
    loaded = fetch()
    assert loaded.table.empty
    assert "could not be read" in loaded.said("service", "error")


def test_a_service_that_is_down_is_not_asked_for_everything(replay, fetch):
    replay.catalogue = calendar("MOD13Q1", FIRST, date(2022, 12, 31))
    replay.down["blob"] = 503
    loaded = fetch(clock=date(2022, 12, 31), services={"retries": 0, "connections": 2})
    assert "No composite is stored yet" in loaded.said("service", "error")
    assert len(replay.blobs()) <= 10


def test_the_deadline_ends_a_run_and_the_next_one_goes_on(fetch):
    assert "`deadline_s` ran out" in fetch(services={"deadline_s": 1e-9}).said("service", "error")
    assert fetch().ndvi == expected(TERRA)


def test_a_token_is_renewed_before_it_expires(replay, fetch):
    replay.token_life = timedelta(seconds=30)
    assert fetch().ndvi == expected(TERRA)
    assert replay.tokens > 3 * len(TERRA)


@pytest.mark.parametrize(
    ("source", "module", "function"),
    [("planetary-computer", planetary, "label_of"), ("ornl", ornl, "BandLabel")],
)
@pytest.mark.parametrize("bug", [KeyError, TypeError, ValueError])
def test_a_bug_is_not_called_an_outage(fetch, monkeypatch, source, module, function, bug):
    monkeypatch.setattr(module, function, Mock(side_effect=bug))
    [finding] = fetch(source).findings.itertuples()
    assert finding.check == "unexpected"
    assert bug.__name__ in finding.message


def test_no_signature_reaches_logs_findings_or_the_store(
    replay, fetch, tmp_path, caplog, capfd, monkeypatch
):
    monkeypatch.setenv("CPL_DEBUG", "ON")
    for name in None, "urllib3", "rasterio":
        caplog.set_level(logging.DEBUG, name)
    replay.faults["blob"] = [500, "cut", 404, "zeros", 403, "dropped", 403, 403, None, 503]
    loaded = fetch(services={"connections": 1})
    assert loaded.said("service")
    assert ".tif?<hidden>" in caplog.text
    assert SECRET not in caplog.text + "".join(capfd.readouterr()) + "".join(
        loaded.findings.message
    )
    stored = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in content for content in stored)


def test_files_spare_a_fetch_and_another_product_follows_modis(replay, fetch, tmp_path):
    write_raster(tmp_path / "ndvi/MOD13Q1_NDVI_2020_001.tif", 9900)
    write_raster(tmp_path / "ndvi/VJ113A1_NDVI_2020_097.tif", 4200)
    loaded = fetch(path=tmp_path / "ndvi/*.tif")
    assert (loaded.ndvi["2020-01"], loaded.ndvi["2020-04"]) == pytest.approx((0.99, 0.42))
    assert len(replay.blobs()) == 3 * len(TERRA[1:])


def test_a_replay_equals_the_months_that_were_available(fetch):
    replayed = fetch("ornl", as_of=date(2020, 3, 24)).table
    pd.testing.assert_frame_equal(replayed, fetch("ornl").table[:2])


def test_a_recorded_ornl_reply_is_read(replay, fetch, reference_data):
    recorded = reference_data / "ndvi/ornl_recorded/modis_allbands_sample.json"
    replay.recorded_subset = json.loads(recorded.read_text())
    replay.ornl = calendar("MOD13Q1", date(2024, 1, 1), date(2024, 1, 31))
    replay.roi = [80.40369, 8.31139, 80.40371, 8.31141]
    loaded = fetch("ornl", start=date(2024, 1, 1), clock=date(2024, 1, 31))
    assert loaded.ndvi == pytest.approx({"2024-01": 0.6801})
    assert loaded.table["valid_fraction"].item() == 1
