"""A refresh on a bad day: what it publishes, announces and says."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from servers import Api, eventually

from slopecast.deployments.cli.status import status_table
from slopecast.deployments.cli.summary import refresh_summary
from slopecast.flows.refresh import refresh
from slopecast.storage.site import open_site

SURGE = [20, 40, 80, 160]


@pytest.fixture
def write_site(tmp_path, request):
    """Daily readings of A and B, from 200 days ago, given A's steps after the 150th day."""

    def write(steps_mm, extra=""):
        steps = np.append(np.full(150, 0.4), steps_mm)
        dates = pd.date_range(date.today() - pd.Timedelta(days=200), periods=len(steps))
        noise = np.random.default_rng(0).normal(0, 0.3, (len(steps), 2))
        moved = np.column_stack([steps.cumsum(), 0.4 * np.arange(len(steps))]) + noise
        table = pd.DataFrame(moved.round(2), dates.rename("date"), ["A (mm)", "B (mm)"])
        (tmp_path / "readings.csv").write_text(table.to_csv() + extra)
        (tmp_path / "site.toml").write_text(
            f'name = "{request.node.name[:40].strip("_")}"\nstep = "week"\n'
            '[displacement]\npath = "readings.csv"\nlayout = "wide"\n[training]\nmodels = []\n'
        )
        return str(tmp_path / "site.toml")

    return write


def test_rows_that_are_set_aside_are_told_everywhere_and_hide_no_alarm(write_site, prefect_server):
    next_year = date.today().year + 1
    last_day = date.today() - pd.Timedelta(days=46)
    site = write_site(SURGE, f"{last_day},,2.5O\n{next_year}-01-03,,61.0\n")
    refresh(site)
    store = open_site(site)[1]
    assert list(store.table("alerts").groupby("station")["level"].last()) == ["alarm", "unknown"]
    assert store.table("readings")["status"].str.startswith("set aside").sum() == 2
    assert store.manifest().issues[-1].origin <= last_day
    first_screen = store.read("bulletin.html").decode().partition("Since the last bulletin")[0]
    for text in first_screen, status_table([site]), refresh_summary(site, None):
        assert "2.5O" in text
        assert f"{next_year}-01-03" in text


def test_an_alarm_that_came_and_went_between_refreshes_is_announced(write_site, prefect_server):
    refresh(write_site([]))
    site = write_site([*SURGE, *[0.4] * 30])
    refresh(site)
    refresh(site)

    def levels_of_a():
        events = Api(prefect_server).events("slopecast.alert.changed", open_site(site)[0].name)
        events.sort(key=lambda event: event["occurred"])
        told = [event["payload"] for event in events]
        return [payload["level"] for payload in told if payload["station"] == "A"]

    eventually(lambda: len(levels_of_a()) >= 3)
    assert levels_of_a() == ["normal", "alarm", "normal"]
