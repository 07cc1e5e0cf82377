"""The pages as an engineer meets them: in a browser, from a run in the UI of `slopecast up`.

The tests tell one story, in order. Set `SLOPECAST_SCREENSHOTS` to a folder to keep what they see.
"""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from page_cases import CHINESE, SURGE_MM
from playwright.sync_api import expect, sync_playwright
from servers import Api, eventually, free_port, program, running
from sites import COMMAND, make_site, replace_in, slopecast

from slopecast.models.simulation.synthetic import simulate

pytestmark = pytest.mark.integration

NAME = "slope"
SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 844}}
# The last month that has closed, and whose next four days have passed.
MONTH_END = pd.Timestamp.today().normalize() - pd.Timedelta(days=3) - pd.offsets.MonthEnd()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("pages"), free_port()
    slope = simulate(years=3, end=f"{MONTH_END:%Y-%m-%d}")
    limits = "[schedule]\nsettle_s = 10\n[alerts]\nthresholds_mm_per_day = [10, 30, 100]\n"
    site = make_site(folder / "site", slope, name=NAME, extra=limits + "stale_after_days = 60\n")
    readings = site.with_name("displacement.csv")
    readings.write_text(readings.read_text().replace("SYN-2", CHINESE), encoding="utf-8")
    address = f"http://127.0.0.1:{port}"
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect")}
    with running([COMMAND, "up", site, "--port", port], folder / "up.log", env=environment):
        eventually(lambda: "slopecast is up" in (folder / "up.log").read_text())
        api = Api(f"{address}/api")
        yield SimpleNamespace(site=site, readings=readings, address=address, api=api, seen=set())


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport=SCREENS["desktop"])
    page.set_default_timeout(120_000)
    yield page
    page.close()


def next_refresh(stack):
    """The run that the data which has just landed starts, once it has ended."""

    def unseen():
        runs = stack.api.runs(f"refresh {NAME}")
        return [run["id"] for run in runs if run["id"] not in stack.seen]

    run_id = eventually(unseen)[0]
    stack.seen.add(run_id)
    return stack.api.finished(run_id)


def open_artifact(page, stack, run, subject):
    page.set_viewport_size(SCREENS["desktop"])
    page.goto(f"{stack.address}/runs/flow-run/{run['id']}")
    page.get_by_role("tab", name="Artifacts").click()
    card = page.get_by_role("heading", name=f"{NAME}-{subject}", exact=True)
    card.first.wait_for()
    assert card.count() == 1
    card.click()
    shown = page.get_by_test_id("markdown-display")
    shown.get_by_role("heading").first.wait_for()
    return shown


def keep(page, name):
    if folder := os.environ.get("SLOPECAST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def check_first_screen(page, name, level, *texts):
    """At each width, these are in view without scrolling, and nothing is wider than the screen."""
    for screen, size in SCREENS.items():
        page.set_viewport_size(size)
        keep(page, f"{name}-{screen}")
        expect(page.locator(".badge").first).to_have_text(level)
        for text in texts:
            expect(page.get_by_text(text).first).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert page.locator(".scroll").evaluate_all(
            "all => all.every(box => box.scrollWidth <= box.clientWidth)"
        )


def check_bulletin_and_index(page, name, level, on_bulletin, on_index):
    check_first_screen(page, f"{name}-bulletin", level, *on_bulletin)
    bulletin = page.locator("body").inner_text()
    page.get_by_role("link", name="All sites").click()
    page.get_by_role("heading", name="All sites").wait_for()
    check_first_screen(page, f"{name}-index", level, *on_index)
    page.get_by_role("link", name=NAME).click()
    page.wait_for_url(f"**/sites/{NAME}/bulletin.html")
    return bulletin


def test_a_run_leads_to_its_bulletin_by_clicking(stack, page):
    summary = open_artifact(page, stack, next_refresh(stack), "bulletin")
    summary.get_by_role("link", name="Open the bulletin").click()
    page.wait_for_url(f"{stack.address}/sites/{NAME}/bulletin.html")
    calm = ["Movement is normal at every station."]
    check_bulletin_and_index(page, "calm", "normal", calm, calm)


def test_after_a_failed_refresh_nothing_is_normal(stack, page):
    replace_in(stack.readings, "displacement_mm", "displacement")
    assert next_refresh(stack)["state_name"] == "Failed"
    eventually(lambda: "Refresh failed" in page.goto(f"{stack.address}/sites/").text())
    page.get_by_role("link", name=NAME).click()
    reason = re.compile(r"displacement\.csv")
    told = ["The last refresh failed", reason], ["Refresh failed", reason]
    check_bulletin_and_index(page, "failed", "unknown", *told)
    assert page.locator(".badge.normal").count() == 0
    assert "unknown (refresh failed)" in slopecast("status", stack.site).stdout


def test_after_the_surge_the_worst_station_leads_and_its_forecast_is_withheld(stack, page):
    readings = pd.read_csv(stack.readings).rename(columns={"displacement": "displacement_mm"})
    last = readings[readings["station"] == CHINESE].tail(1)
    surge = [
        last.assign(
            date=f"{MONTH_END + pd.Timedelta(days=days):%Y-%m-%d}",
            displacement_mm=last["displacement_mm"] + moved_mm,
        )
        for days, moved_mm in enumerate(SURGE_MM, 1)
    ]
    pd.concat([readings, *surge]).to_csv(stack.readings, index=False)
    run = next_refresh(stack)
    assert run["state_name"] == "Completed"

    plot = open_artifact(page, stack, run, "forecast-plot")
    expect(plot).to_contain_text(f"Withheld at {CHINESE}.")
    assert eventually(lambda: plot.locator("img").evaluate("image => image.naturalWidth"))
    assert "base64" not in page.locator("body").inner_text()
    keep(page, "surge-ui-plot")

    summary = open_artifact(page, stack, run, "bulletin")
    expect(summary).to_contain_text("Forecast withheld.")
    keep(page, "surge-ui-summary")
    summary.get_by_role("link", name="Open the bulletin").click()
    on_bulletin = ["240 mm/day", "Action:", "Not yet acknowledged", "The last readings at"]
    text = check_bulletin_and_index(page, "surge", "alarm", on_bulletin, ["Not acknowledged"])
    assert "The last refresh failed" not in text
    first_row = page.locator("#overview tbody tr").first
    expect(first_row).to_contain_text(re.compile(f"{CHINESE}.*Forecast withheld", re.S))
    assert "<1%" not in first_row.inner_text()


def test_an_acknowledgement_is_on_the_first_screen_and_in_the_index(stack, page):
    decision = "--station", CHINESE, "--by", "The duty engineer", "--note", "The road is closed."
    assert slopecast("acknowledge", stack.site, *decision).returncode == 0
    page.goto(f"{stack.address}/sites/{NAME}/bulletin.html")
    told = ["The road is closed."], ["acknowledged by The duty engineer"]
    assert "Not yet" not in check_bulletin_and_index(page, "acknowledged", "alarm", *told)
