import re
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from html import unescape

import numpy as np
import pandas as pd
import pytest
from alert_cases import creep, series
from page_cases import (
    CHINESE,
    HOSTILE,
    NOW,
    acknowledge,
    badges,
    calm,
    fail,
    first_screen,
    levels_of,
    publish,
    refresh_of,
    site_in,
    surging,
    text_of,
)

from slopecast.models.findings import Finding, findings_table
from slopecast.models.record.screening import screen
from slopecast.models.simulation.run_ups import failing_mm, readings_table
from slopecast.storage.site.alerts import AlertSettings
from slopecast.storage.store.objects import Blob
from slopecast.storage.store.store import Store
from slopecast.tasks.alerts.levels import raise_alerts
from slopecast.tasks.reports.bulletin.scores import station_scores
from slopecast.tasks.reports.bulletin.summary import bulletin_summary
from slopecast.tasks.reports.pages import bulletin_page
from slopecast.tasks.reports.published import Published
from slopecast.tasks.reports.situation import Situation

FORECAST_CHARTS = "Displacement and forecast", "Scenarios"


def whole_refresh(*stations):
    """With every table that a bulletin can show."""
    tables = refresh_of(*stations)
    aligned, issued = tables["aligned"], tables["backtest"].query("model == 'issued'")
    settings = {"step": "month", "synthetic": True, "alerts": {"actions": {"alarm": HOSTILE}}}
    return tables | {
        "aligned": aligned.assign(rainfall_mm=80.0, reservoir_level_m=160.0),
        "verification": issued.assign(issued_at=NOW, revision=1, no_change_mm=issued["origin_mm"]),
        "components": aligned.assign(method="tsd", trend_mm=1.0, periodic_mm=2.0, random_mm=3.0),
        "explanations": pd.concat(
            [
                aligned.assign(model="response", part="rainfall", value=1.0, unit="mm"),
                aligned.assign(model="attention_moe", part="lstm", value=1.0, unit="weight"),
            ]
        ),
        "scenarios": tables["forecast"].assign(
            scenario=HOSTILE, outside_training=True, note=HOSTILE
        ),
        "ndvi": aligned[:5].assign(ndvi=0.5),
        "ndvi_map": {
            "date": "2021-07-01",
            "values": [[0.2, None], [0.4, 0.6]],
            "extent": [110.0, 110.1, 31.0, 31.1],
            "outline": [[[110.02, 31.02], [110.08, 31.02], [110.05, 31.08], [110.02, 31.02]]],
        },
        "findings": findings_table([Finding("rainfall", "unreadable", "error", HOSTILE)]),
        "inputs": {
            "version": "1.2.3",
            "settings": settings | {"rainfall": {"path": "https://me:secret@x.invalid/r"}},
            "files": {"displacement": [{"name": HOSTILE, "digest": "ab12", "size": 5}]},
        },
    }


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    tables = whole_refresh(calm(HOSTILE), calm(CHINESE))
    return site_in(tmp_path_factory.mktemp("store"), "slope", tables, drawn=True)


@pytest.fixture(scope="module")
def surge(quiet, tmp_path_factory):
    store = copy_of(quiet, tmp_path_factory.mktemp("store"))
    return publish(store, whole_refresh(calm(HOSTILE), surging(CHINESE)), drawn=True)


def copy_of(store, root):
    return Store(str(shutil.copytree(store.url, root / "slope")))


def section_of(page, place):
    return text_of(page.partition(f'id="station-{place}"')[2].partition("</section>")[0])


def test_the_first_screen_gives_the_level_the_changes_the_forecast_and_the_datas_age(surge):
    text = first_screen(bulletin_page(surge, NOW))
    for expected in [
        "Synthetic data",
        f"alarm {CHINESE}: Accelerating",
        f"Action: {HOSTILE}",
        f"Not yet acknowledged: {CHINESE}.",
        f"The last readings at {CHINESE}",
        "Inverse velocity (days/mm)",
        "Forecast withheld. The station has moved +405 mm since 2021-12-31",
        "+30 mm +26 to +34 by 2022-03-31",
        f"{CHINESE}: from normal to alarm.",
        f"Readings have overtaken the last forecast at {CHINESE}.",
        "2022-01-04, today",
        "Missing input.",
    ]:
        assert expected in text


def test_the_page_has_every_part_and_no_credentials(quiet):
    page = bulletin_page(quiet, NOW)
    for title in [
        *FORECAST_CHARTS,
        "Velocity, thresholds and past levels",
        "Past forecasts, one month ahead",
        "Trend, periodic and random parts",
        "Drivers' contributions",
        "Backtest against the naive rule",
        "Forecasts as they were issued",
    ]:
        assert text_of(page).count(title) == 2
    assert "Branch weights" not in page, "Weights that never shift are one solid block."
    assert "The region of interest on the raster" in page
    assert page.count("not a certified life-safety system") == 1
    assert "1.2.3" in page
    assert "secret" not in page


@pytest.mark.parametrize("finished", [True, False])
def test_an_overtaken_forecast_is_nowhere_on_the_page(quiet, surge, tmp_path, finished):
    ahead = levels_of(calm(HOSTILE), surging(CHINESE))
    store = surge if finished else publish(copy_of(quiet, tmp_path), ahead, finished=False)
    page = bulletin_page(store, NOW)
    for title in *FORECAST_CHARTS, "Forecast of cumulative displacement":
        assert title not in section_of(page, 1)
        assert title in section_of(page, 2)
    row = text_of(page.partition('href="#station-1"')[2].partition("</tr>")[0])
    assert "withheld" in row
    assert not re.search(r"<1%|\+10 mm", row)
    assert f"{CHINESE}: from normal to alarm." in first_screen(page)
    assert "Forecast withheld" in bulletin_summary(Situation.of(store, NOW))


def test_a_velocity_has_one_value_and_names_its_window(surge):
    page = bulletin_page(surge, NOW)
    assert first_screen(page).count("240 mm/day over 1 day") == 2
    assert "Velocity over 1 day 240 mm/day Cruden-Varnes velocity class “slow”" in section_of(
        page, 1
    )


def test_a_level_below_a_threshold_that_was_passed_says_why(tmp_path):
    tables = levels_of(series([*creep(100, 0.3), 200], every="D"), step="day")
    assert tables["alerts"]["alarm_mm_per_day"].iloc[-1] < 200
    page = bulletin_page(site_in(tmp_path, "slope", tables), datetime(2020, 5, 10))
    assert "A warning rests on one reading 2020-05-10 200 mm/day over 1 day" in first_screen(page)


def test_thresholds_that_coincide_are_shown_once(tmp_path):
    tables = levels_of(calm())
    tables["alerts"][["watch_mm_per_day", "warning_mm_per_day", "alarm_mm_per_day"]] = 4.7
    assert "(mm/day) alarm 4.7 " in text_of(bulletin_page(site_in(tmp_path, "slope", tables), NOW))


def test_of_two_stations_at_alarm_the_faster_leads(tmp_path):
    tables = levels_of(calm("A"), surging("B"), surging("C", [40, 130, 330, 810]))
    page = bulletin_page(site_in(tmp_path, "slope", tables), NOW)
    assert re.findall(r'href="#station-\d">(\w)', page) == ["C", "B", "A"]
    assert re.search(r"alarm C: .* Also at alarm: B\..* The last readings at C", first_screen(page))


def test_the_headline_follows_the_wall_clock_except_in_a_replay(quiet, tmp_path):
    later, tables = datetime(2023, 1, 4, tzinfo=UTC), levels_of(surging())
    assert set(badges(bulletin_page(quiet, later))) == {"unknown"}
    assert "dates have passed" in bulletin_page(quiet, later)
    assert "dates have passed" not in bulletin_page(quiet, NOW)
    store = site_in(tmp_path, "slope", tables)
    page = bulletin_page(store, later)
    assert "365 days ago: overdue" in page
    assert "<title>slope: alarm</title>" in page
    assert "No reading since 2022-01-04. The alarm stands" in page
    replay = bulletin_page(publish(replace(store, as_of=date(2022, 1, 4)), tables), later)
    assert "<title>slope: alarm</title>" in replay
    assert "overdue" not in replay.lower()
    assert "Replay as of 2022-01-04" in replay


def test_a_failed_refresh_shows_and_leaves_no_normal_but_lowers_no_alarm(quiet, surge, tmp_path):
    for store, expected in (quiet, {"unknown"}), (surge, {"alarm", "unknown"}):
        page = bulletin_page(fail(copy_of(store, tmp_path / str(len(expected))), HOSTILE), NOW)
        assert set(badges(page)) == expected
        assert "Movement is normal" not in page
        assert "<1%" not in first_screen(page)
        assert "Nothing new was published" in page
        assert f"The last refresh failed , at 2022-01-04 12:00 UTC. {HOSTILE}" in first_screen(page)


def test_a_site_that_has_only_ever_failed_has_a_bulletin(tmp_path):
    page = bulletin_page(fail(site_in(tmp_path, "slope")), NOW)
    assert badges(page) == ["unknown"]
    assert "has no column `date`" in page


@pytest.mark.parametrize(
    ("stand_down", "level", "words"),
    [(False, "alarm", "acknowledged"), (True, "watch", "stood down")],
)
def test_a_decision_is_on_the_first_screen(tmp_path, stand_down, level, words):
    store = acknowledge(site_in(tmp_path, "slope", levels_of(surging())), stand_down=stand_down)
    page = bulletin_page(store, NOW)
    assert set(badges(page)) == {level}
    told = f"the duty engineer {words} the alarm at A , at 2022-01-04 12:00 UTC: Road closed."
    assert told in first_screen(page)
    assert "Not yet acknowledged" not in page


def test_a_rerun_says_that_nothing_has_changed(quiet, surge, tmp_path):
    assert "This is the first bulletin" in bulletin_page(quiet, NOW)
    for station, store in (calm(CHINESE), quiet), (surging(CHINESE), surge):
        store = copy_of(store, tmp_path / str(len(station)))
        publish(store, whole_refresh(calm(HOSTILE), station), drawn=True)
        text = first_screen(bulletin_page(store, NOW))
        assert "Since the last bulletin Nothing has changed" in text
        assert "from normal to alarm" not in text


def test_an_alarm_that_came_and_went_between_bulletins_is_told(tmp_path):
    steps = [*creep(24), 400, *creep(3)]
    store = site_in(tmp_path, "slope", levels_of(series(steps[:24])))
    publish(store, levels_of(series(steps)), finished=False)
    assert "A reached alarm in between, last on 2022-01-31." in bulletin_page(store, NOW)


@pytest.mark.parametrize(
    ("forecast", "verdict"),
    [
        ({}, "Has held"),
        ({"sigma_mm": 0.1}, "Ranges held badly"),
        ({"step_mm": 25, "sigma_mm": 30}, "No skill"),
        ({"horizon": 20}, "Too few cases to tell"),
    ],
)
def test_the_overview_says_how_far_a_forecast_can_be_trusted(tmp_path, forecast, verdict):
    store = site_in(tmp_path, "slope", tables := refresh_of(calm(), **forecast))
    scores = station_scores(Published(store, store.manifest().published), "A")
    stations = {"A": scores | {"charts": [], "in_full": True}}
    publish(store, tables | {"bulletin": {"stations": stations}})
    assert verdict in first_screen(bulletin_page(store, NOW))


def test_old_gaps_are_folded_away_and_unused_readings_are_on_the_first_screen(tmp_path):
    findings = [
        Finding("displacement", "gap", "warning", "An old gap.", "A", datetime(2020, 5, 31)),
        Finding("displacement", "gap", "warning", "30 more like these."),
        Finding("displacement", "gap", "warning", "A new gap.", "A", datetime(2021, 11, 30)),
        Finding("displacement", "set aside", "warning", "2.5O is no number.", "A", NOW.date()),
    ]
    tables = levels_of(calm()) | {"findings": findings_table(findings)}
    page = bulletin_page(site_in(tmp_path, "slope", tables), NOW)
    assert "2 remarks to check" in first_screen(page)
    assert "2.5O is no number." in first_screen(page)
    shown, _, folded = page.partition("<details>")
    assert "A new gap." in shown
    assert all(old in folded and old not in shown for old in ("An old gap.", "30 more like"))


@pytest.mark.parametrize("name", ["bulletin", "forecast", "readings", "findings", "alerts"])
def test_a_damaged_object_costs_only_its_part_of_the_page(surge, tmp_path, name):
    store = copy_of(surge, tmp_path)
    store.write(f"objects/{store.manifest().published[name]}", b"PAR1")
    assert badges(bulletin_page(store, NOW))[0] == ("unknown" if name == "alerts" else "alarm")


def test_a_store_that_holds_a_whole_page_as_its_bulletin_still_gives_one(tmp_path):
    tables = refresh_of(calm()) | {"bulletin": Blob(b"<html>", "html")}
    assert "+30 mm" in bulletin_page(site_in(tmp_path, "slope", tables), NOW)


def test_the_summary_links_to_the_bulletin_and_keeps_users_text_as_text(surge, monkeypatch):
    monkeypatch.setenv("SLOPECAST_PAGES_URL", "http://127.0.0.1:4200/sites")
    summary = bulletin_summary(Situation.of(surge, NOW))
    assert re.findall(r"\]\((.*?)\)", summary) == [
        "http://127.0.0.1:4200/sites/slope/bulletin.html",
        "http://127.0.0.1:4200/sites/index.html",
    ]
    assert "<img" not in summary
    assert HOSTILE in unescape(summary)


@pytest.mark.skipif(not shutil.which("chromium"), reason="No Chromium on PATH")
def test_a_browser_opens_it_with_no_error_no_request_and_no_table_cut(surge, tmp_path):
    from playwright.sync_api import sync_playwright

    file = tmp_path / "bulletin.html"
    file.write_text(bulletin_page(surge, NOW), encoding="utf-8")
    complaints, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert page.locator("#overview tbody th").all_inner_texts() == [CHINESE, HOSTILE]
        assert page.locator("img, script").count() == 0
        assert page.locator("div[role=img] > svg").count() == 13
        assert page.locator("#crisis circle").count() == 5 + 4
        cut = "all => all.filter(box => box.scrollWidth > box.clientWidth).length"
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(".scroll").evaluate_all(cut) == 0
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


@pytest.mark.parametrize("empty_tables", [False, True])
def test_a_single_reading_and_no_forecast_make_a_bulletin(tmp_path, empty_tables):
    tables = levels_of(series([5.0], HOSTILE))
    if empty_tables:
        full = whole_refresh(calm()).items()
        tables = {name: each[:0] for name, each in full if isinstance(each, pd.DataFrame)} | tables
    assert "No forecast:" in bulletin_page(site_in(tmp_path, "slope", tables, drawn=True), NOW)


def test_a_failure_window_is_in_the_headline_until_it_has_passed(tmp_path):
    days = np.arange(755.0, 763, 0.25)
    tables = levels_of(readings_table(days, failing_mm(days, 755, 764, 20, 1)), step="day")
    store, now = site_in(tmp_path, "slope", tables), datetime(2022, 2, 2, tzinfo=UTC)
    text = first_screen(bulletin_page(store, now))
    assert "The run-up at A points to failure between 2022-02-0" in text
    assert "Failure window" in text
    assert "has passed" not in text
    assert "that time has passed" in bulletin_page(store, now + timedelta(30))


def test_settings_for_a_station_that_does_not_exist_are_reported(tmp_path):
    store = Store(str(tmp_path))
    readings = store.put(screen(series(creep(6)))[0])
    settings = AlertSettings.model_validate({"stations": {"a": {"steady_mm_per_day": 1}}})
    raised = raise_alerts(store, readings, "month", datetime(2020, 6, 30), settings)
    assert "names a, which has no readings" in store.get(raised.findings)["message"].item()
    assert len(store.get(raised.alerts)) == 6
