"""A refresh that meets newer data, or a damaged store."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import date, timedelta

import pytest
from receivers import SURGE, write_readings, write_site
from servers import Api

from slopecast.flows.refresh import refresh
from slopecast.storage.site import open_site
from slopecast.tasks import pipeline
from slopecast.tasks.alerts.raising import raise_and_publish

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_an_alarm_passes_a_refresh_that_is_training_and_outlasts_it(tmp_path, monkeypatch):
    site = write_site(tmp_path, "overtaken", extra="")
    training, may_finish, train = threading.Event(), threading.Event(), pipeline.train_members

    def slow(*arguments):
        training.set()
        may_finish.wait(120)
        return train(*arguments)

    monkeypatch.setattr(pipeline, "train_members", slow)
    settings, store = open_site(site)
    with ThreadPoolExecutor() as threads:
        older = threads.submit(copy_context().run, refresh, str(site))
        assert training.wait(120)
        write_readings(site, A=SURGE)
        surge = raise_and_publish(store, settings)
        assert not older.done()
        may_finish.set()
        older.result()
    manifest = store.manifest()
    assert len(store.table("forecast"))
    assert manifest.published["alerts"] == surge.alerts.alerts
    assert manifest.current["readings"] == surge.readings.table
    assert manifest.announced_levels["A"] == "alarm"
    assert "Call the responsible engineer" in store.read("bulletin.html").decode()


def test_a_refresh_mends_damaged_objects_and_names_what_it_cannot(tmp_path, caplog):
    site = write_site(tmp_path, "damaged", extra="")
    refresh(str(site))
    store = open_site(site)[1]
    (issue,) = store.manifest().issues
    for path in tmp_path.glob("store/*/objects/*"):
        path.write_bytes(path.read_bytes()[:20])
    write_readings(site, A=[0.4] * 31 + SURGE, days_ago=184)
    caplog.set_level(logging.INFO)
    refresh(str(site))
    assert all(map(store.has, store.manifest().published.values()))
    lost = store.table("findings").query("check == 'lost forecast'")["message"].item()
    assert issue.forecast in lost
    assert [line for line in caplog.messages if "is at alarm" in line and "bulletin.html" in line]


def test_a_replay_is_named_as_one_and_tells_no_one(tmp_path, prefect_server):
    site, day = write_site(tmp_path, "replayed"), date.today() - timedelta(days=1)
    write_readings(site, A=SURGE)
    refresh(str(site), day)
    assert Api(prefect_server).runs(f"replay replayed as of {day}")
    assert open_site(site, day)[1].manifest().outbox == open_site(site)[1].manifest().outbox == []
