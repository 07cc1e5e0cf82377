"""What `status` and the end of `refresh` print, from stores that need no run."""

from datetime import UTC, datetime

import pytest
from page_cases import NOW, acknowledge, calm, fail, refresh_of, site_in, surging

from slopecast.deployments.cli import status, summary
from slopecast.storage.site import open_site


@pytest.fixture
def site(tmp_path, monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return NOW

    for module in status, summary:
        monkeypatch.setattr(module, "datetime", Clock)
    file = tmp_path / "site.toml"
    file.write_text('name = "slope"\n[displacement]\npath = "a.csv"')
    return file


def test_the_summary_leads_with_the_worst_station_and_withholds_its_forecast(site):
    site_in(site.parent / "store", "slope", refresh_of(calm("A"), surging("B")))
    title, _, _, first, second, link = summary.refresh_summary(site, None).splitlines()
    assert title == "slope: alarm"
    assert first.startswith("  B: alarm, last read on 2022-01-04; forecast withheld.")
    assert second.endswith("forecast +30 mm by 2022-03-31 (80%: +26 to +34)")
    assert link == f"  Bulletin: {(site.parent / 'store/slope/bulletin.html').as_uri()}"


def test_status_never_says_normal_beside_a_failed_refresh(site):
    store = site_in(site.parent / "store", "slope", refresh_of(calm()))
    assert "normal" in status.status_table([site])
    fail(store)
    table = status.status_table([site])
    assert "unknown (refresh failed)" in table
    assert "has no column `date`" in table
    assert "normal" not in table


def test_status_follows_a_stand_down(site):
    acknowledge(site_in(site.parent / "store", "slope", refresh_of(surging())), stand_down=True)
    table = status.status_table([site])
    assert table.splitlines()[2].split()[:2] == ["slope", "watch"]
    assert "Stood down: alarm at A, by the duty engineer" in table


def test_a_typo_in_the_site_file_hides_no_alarm_from_status(site):
    site_in(site.parent / "store", "slope", refresh_of(surging()))
    open_site(site)[1].claim()
    site.write_text(site.read_text().replace("path", "pth"))
    table = status.status_table([site])
    assert "alarm (cannot be refreshed)" in table
    assert "Did you mean `path`?" in table
