import re
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime
from html import unescape

import numpy as np
import pandas as pd
import pytest
from alert_cases import alerts_of, creep, forecasts_of, series

from slopecast.models.alerts.outlook import enrich
from slopecast.models.evaluation.scoring import metrics_table
from slopecast.models.findings import Finding, findings_table
from slopecast.models.record.screening import screen
from slopecast.models.simulation.run_ups import failing_mm, readings_table
from slopecast.storage.site.alerts import AlertSettings
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Store
from slopecast.tasks.alerts.levels import raise_alerts
from slopecast.tasks.reports.bulletin.changes import changes
from slopecast.tasks.reports.bulletin.published import Published
from slopecast.tasks.reports.bulletin.write import details_of, page_and_summary
from slopecast.tasks.reports.fleet import fleet_index, fleet_summary

HOSTILE = '</title><img src=//x.invalid/a onerror="console.error(1)">$\\frac$ {{7*7}} [a](b)|'
CHINESE = "白水河监测点"
NOW = datetime(2022, 2, 3, tzinfo=UTC)


def site_of(name="slope", **settings):
    return Site.model_validate({"name": name, "displacement": {"path": "d.csv"}, **settings})


def tables_of(periods):
    """A refresh's tables for two stations, of which one jumps in the 25th month."""
    steps = {HOSTILE: creep(25), CHINESE: [*creep(24), 400]}
    alerts = alerts_of(*(series(own[:periods], name) for name, own in steps.items()))
    aligned = alerts[["date", "station", "displacement_mm"]]
    issued = forecasts_of(alerts).merge(
        aligned.rename(columns={"displacement_mm": "observed_mm"}), how="left"
    )
    backtest = pd.concat(
        [issued, issued.assign(model="no_change", displacement_mm=issued["origin_mm"])]
    )
    forecast = issued[issued["origin"] == issued["origin"].max()]
    return {
        "alerts": enrich(alerts, issued, "month"),
        "aligned": aligned.assign(rainfall_mm=80.0, reservoir_level_m=160.0),
        "backtest": backtest,
        "forecast": forecast,
        "metrics": metrics_table(backtest),
        "verification": issued.assign(issued_at=NOW, revision=1, no_change_mm=issued["origin_mm"]),
        "components": aligned.assign(method="tsd", trend_mm=1.0, periodic_mm=2.0, random_mm=3.0),
        "explanations": aligned.assign(model="response", part="rainfall", value=1.0, unit="mm"),
        "scenarios": forecast.assign(scenario=HOSTILE, outside_training=True, note=HOSTILE),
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
            "settings": {"step": "month", "rainfall": {"path": "https://me:secret@x.invalid/r"}},
            "files": {"displacement": [{"name": HOSTILE, "digest": "ab12", "size": 5}]},
        },
    }


def stored(store, tables):
    return Published(store, {name: store.put(value) for name, value in tables.items()})


def text_of(page):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    store = Store(str(tmp_path_factory.mktemp("store")))
    published = stored(store, tables_of(25))
    details = details_of(published, stored(store, tables_of(24)), "month")
    site = site_of(synthetic=True, alerts={"actions": {"alarm": HOSTILE}})
    return lambda now=NOW, as_of=None: page_and_summary(
        replace(store, as_of=as_of), site, published.outputs, details, now
    )


def test_the_first_screen_gives_the_level_the_changes_the_forecast_and_the_datas_age(write):
    first_screen = text_of(write()[0].partition('class="station"')[0])
    for expected in [
        "Synthetic data",
        f"alarm {CHINESE}: Moving at 13 mm/day",
        f"{CHINESE}: from normal to alarm.",
        f"Outside the last forecast's 95% range: {CHINESE}.",
        "Movement by 2022-04-30",
        "+30 mm +26 to +34",
        "2022-01-31, 3 days ago",
        "Missing input.",
    ]:
        assert expected in first_screen


def test_the_page_has_every_part_and_no_credentials(write):
    page = write()[0]
    for title in [
        "Displacement and forecast",
        "Velocity, thresholds and past levels",
        "Past forecasts, one month ahead",
        "Trend, periodic and random parts",
        "Drivers' contributions",
        "Scenarios",
        "Backtest against the naive rule",
        "Forecasts as they were issued",
    ]:
        assert text_of(page).count(title) == 2
    assert "The region of interest on the raster" in page
    assert page.count("not a certified life-safety system") == 1
    assert "1.2.3" in page
    assert "secret" not in page


def test_the_headline_follows_the_wall_clock_except_in_a_replay(write):
    later = datetime(2023, 1, 31, tzinfo=UTC)
    page, summary = write(later)
    assert "365 days ago: overdue" in page
    assert "<title>slope: alarm</title>" in page
    assert "No reading since 2022-01-31. The alarm stands" in summary
    replay = write(later, as_of=date(2022, 2, 1))[0]
    assert "<title>slope: alarm</title>" in replay
    assert "overdue" not in replay
    assert "Replay as of 2022-02-01" in replay


def test_users_text_stays_text_in_the_summary(write):
    summary = write()[1]
    assert not re.search(r"<img|\[a\]\(", summary)
    assert HOSTILE in unescape(summary)


@pytest.mark.skipif(not shutil.which("chromium"), reason="No Chromium on PATH")
def test_a_browser_opens_it_with_no_error_and_no_request(write, tmp_path):
    from playwright.sync_api import sync_playwright

    file = tmp_path / "bulletin.html"
    file.write_text(write()[0], encoding="utf-8")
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
        assert page.locator("[role=img] > svg").count() == 14
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


@pytest.mark.parametrize("empty_tables", [False, True])
def test_a_single_reading_and_no_forecast_make_a_bulletin(tmp_path, empty_tables):
    tables = {"alerts": alerts_of(series([5.0], HOSTILE))}
    if empty_tables:
        full = tables_of(3).items()
        tables = {name: each[:0] for name, each in full if isinstance(each, pd.DataFrame)} | tables
    assert "No forecast:" in page_of(tmp_path, tables, "month")


def test_a_failure_window_is_in_the_headline(tmp_path):
    days = np.arange(755.0, 763, 0.25)
    alerts = alerts_of(readings_table(days, failing_mm(days, 755, 764, 20, 1)), step="day")
    headline = page_of(tmp_path, {"alerts": alerts}, "day").partition("Since the last")[0]
    assert "The run-up at A points to failure between 2022-02-0" in headline


def page_of(folder, tables, step):
    store = Store(str(folder))
    published = stored(store, tables)
    details = details_of(published, Published(store, {}), step)
    return text_of(page_and_summary(store, site_of(step=step), published.outputs, details, NOW)[0])


def test_an_alarm_that_came_and_went_between_bulletins_is_told(tmp_path):
    store, steps = Store(str(tmp_path)), [*creep(24), 400, *creep(3)]
    now, before = (
        stored(store, {"alerts": alerts_of(series(each))}) for each in (steps, steps[:24])
    )
    assert "A reached alarm in between, last on 2022-01-31." in changes(now, before)


def test_the_fleet_lists_the_most_urgent_first_and_links_to_bulletins(tmp_path):
    sites = [(site_of(name), Store(str(tmp_path / name))) for name in ("calm", "new", "白水 河")]
    for (_, store), last_mm in zip(sites[::2], (10, 400), strict=True):
        alerts = alerts_of(series([*creep(24), last_mm], HOSTILE))
        store.publish("refresh", {"alerts": store.put(alerts)})
        store.write(store.bulletin_name, b"")
    page = fleet_index(sites, NOW)
    assert re.findall(r'class="badge (\w+)"', page) == ["alarm", "unknown", "normal"]
    assert re.findall(r'<a href="(.*?)"', page) == [
        "%E7%99%BD%E6%B0%B4%20%E6%B2%B3/bulletin.html",
        "calm/bulletin.html",
    ]
    assert "<img" not in page + fleet_summary(sites, NOW)


def test_settings_for_a_station_that_does_not_exist_are_reported(tmp_path):
    store = Store(str(tmp_path))
    readings = store.put(screen(series(creep(6)))[0])
    settings = AlertSettings.model_validate({"stations": {"a": {"steady_mm_per_day": 1}}})
    raised = raise_alerts(store, readings, "month", datetime(2020, 6, 30), settings)
    assert "names a, which has no readings" in store.get(raised.findings)["message"].item()
    assert len(store.get(raised.alerts)) == 6
