"""A store of each released format, made from a synthetic site. These files are never rewritten."""

import tarfile
from datetime import date
from pathlib import Path

import pytest
from sites import append_month

from slopecast.flows.refresh import refresh
from slopecast.storage.site import open_site
from slopecast.storage.store.store import FORMAT_VERSION

STORES = Path(__file__).parents[1] / "stores"
ROWS = {"readings": 25, "aligned": 25, "alerts": 25, "forecast": 48, "backtest": 924, "metrics": 48}
ISSUED_MM = {date(2025, 12, 31): 658.184494511057, date(2026, 1, 31): 687.152404081085}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def site(request, tmp_path):
    with tarfile.open(STORES / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "site.toml"


def issued_mm(store):
    tables = {issue.origin: store.get(issue.forecast) for issue in store.manifest().issues}
    return {
        origin: table.query("model == 'issued'")["displacement_mm"].iloc[-1]
        for origin, table in tables.items()
    }


def test_it_opens_whole(site):
    store = open_site(site)[1]
    assert all(store.get(ref) is not None for ref in store.manifest().refs())
    assert {name: len(store.table(name)) for name in ROWS} == ROWS
    assert issued_mm(store) == ISSUED_MM
    assert len(open_site(site, date(2025, 10, 31))[1].table("forecast")) == 48


def test_a_refresh_keeps_its_issued_forecasts_and_verifies_them(site, prefect_server):
    origin = append_month(site).date()
    refresh(str(site))
    store = open_site(site)[1]
    assert issued_mm(store) == ISSUED_MM | {origin: issued_mm(store)[origin]}
    assert store.owner().site_file == str(site)
    assert store.table("verification")["observed_mm"].count() == 3
