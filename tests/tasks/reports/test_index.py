import re
from dataclasses import replace
from datetime import date, timedelta

import pytest
from alert_cases import creep, series
from page_cases import (
    HOSTILE,
    NOW,
    acknowledge,
    badges,
    calm,
    fail,
    levels_of,
    publish,
    site_in,
    surging,
)

from slopecast.storage.store.store import Store
from slopecast.tasks.reports import pages
from slopecast.tasks.reports.fleet import fleet_summary
from slopecast.tasks.reports.index import known_sites
from slopecast.tasks.reports.pages import index_page, rewrite_pages

CALM, SURGE = levels_of(calm()), levels_of(surging())


def test_sites_are_ranked_by_their_danger(tmp_path):
    acknowledge(site_in(tmp_path, "acknowledged", SURGE))
    site_in(tmp_path, "alarm", SURGE)
    site_in(tmp_path, "calm", CALM)
    site_in(tmp_path, "damaged", CALM).write("manifest.json", b"{")
    fail(site_in(tmp_path, "failed", CALM))
    fail(site_in(tmp_path, "only failed"))
    site_in(tmp_path, "overdue", levels_of(series(creep(12))))
    site_in(tmp_path, "silent at alarm", levels_of(series([*creep(24), 400], start="2018-01-31")))
    acknowledge(site_in(tmp_path, "stood down", SURGE), stand_down=True)
    site_in(tmp_path, "no site").write("notes.txt", b"")
    assert [(row.name, row.level) for row in known_sites(str(tmp_path), NOW)] == [
        ("silent at alarm", "alarm"),
        ("alarm", "alarm"),
        ("acknowledged", "alarm"),
        ("stood down", "watch"),
        ("failed", "unknown"),
        ("only failed", "unknown"),
        ("overdue", "unknown"),
        ("damaged", "unknown"),
        ("calm", "normal"),
    ]


@pytest.mark.parametrize("on_disk", [True, False])
def test_one_sites_rewrite_keeps_the_others_and_follows_each_change(tmp_path, on_disk):
    root = str(tmp_path) if on_disk else f"memory://{tmp_path.name}"
    site_in(root, "other", CALM)
    store = site_in(root, "slope", CALM)

    def index(now=NOW):
        rewrite_pages(store, now)
        return Store(root).read("index.html").decode()

    assert badges(index()) == ["normal", "normal"]
    assert badges(index(NOW + timedelta(365))) == ["unknown", "unknown"]
    publish(store, SURGE, finished=False)
    assert badges(index()) == ["alarm", "normal"]
    assert "Not acknowledged" in index()
    acknowledge(store)
    assert "A was acknowledged by the duty engineer" in index()
    assert badges(store.read("bulletin.html").decode())[0] == "alarm"


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format_version": 99}', b'{"published": 1}'])
def test_a_store_that_cannot_be_read_is_listed_and_left_untouched(tmp_path, content):
    site_in(tmp_path, "calm", CALM)
    store = site_in(tmp_path, "slope")
    store.write("manifest.json", content)
    rewrite_pages(store, NOW)
    assert badges((tmp_path / "index.html").read_text()) == ["unknown", "normal"]
    assert [file.name for file in (tmp_path / "slope").iterdir()] == ["manifest.json"]


def test_a_writer_that_was_overtaken_does_not_leave_its_older_page(tmp_path, monkeypatch):
    store = site_in(tmp_path, "slope", CALM)

    def overtaken(root, now):
        page = index_page(root, now)
        publish(store, SURGE)
        return page

    monkeypatch.setattr(pages, "index_page", overtaken)
    rewrite_pages(store, NOW)
    assert badges((tmp_path / "index.html").read_text()) == ["alarm"]


def test_a_replay_writes_its_own_page_alone(tmp_path):
    replay = publish(replace(site_in(tmp_path, "slope"), as_of=date(2022, 1, 4)), SURGE)
    rewrite_pages(replay, NOW)
    assert [file.name for file in tmp_path.rglob("*.html")] == ["2022-01-04.html"]
    assert "No site has been refreshed yet." in index_page(str(tmp_path), NOW)


def test_names_are_linked_and_users_text_stays_text(tmp_path):
    store = site_in(tmp_path, "白水 河", levels_of(surging(HOSTILE)))
    fail(acknowledge(store, HOSTILE, by=HOSTILE), HOSTILE)
    page = index_page(str(tmp_path), NOW)
    assert re.findall(r'<a href="(.*?)"', page) == ["%E7%99%BD%E6%B0%B4%20%E6%B2%B3/bulletin.html"]
    assert "<img" not in page + fleet_summary(known_sites(str(tmp_path), NOW))
