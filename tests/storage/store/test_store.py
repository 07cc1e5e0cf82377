import csv
import io
import json
import os
import subprocess
import sys
import threading
from datetime import date

import numpy as np
import pandas as pd
import pytest

from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.store import lease
from slopecast.storage.store.export import write_csv
from slopecast.storage.store.lock import writing
from slopecast.storage.store.prune import prune
from slopecast.storage.store.store import FORMAT_VERSION, Issue, Store


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path / "site"))


def table(value):
    return pd.DataFrame({"value": [value]})


def test_a_view_of_an_array_is_stored_as_it_reads(store):
    view = np.arange(6.0).reshape(2, 3).T
    np.testing.assert_array_equal(store.get(store.put({"w": view}))["w"], view)


def test_a_command_replaces_only_its_own_tables(store):
    store.publish("refresh", {"a": store.put(table(1)), "b": store.put(table(2))})
    store.publish("backtest", {"b": store.put(table(3))})
    assert [store.table(name)["value"][0] for name in "ab"] == [1, 3]


def test_a_replay_is_stored_apart(store):
    replay = Store(store.url, date(2020, 1, 31))
    replay.publish("refresh", {"a": replay.put(table(1))})
    with pytest.raises(InputError, match="no published table `a`"):
        store.table("a")


def test_a_write_that_fails_halfway_leaves_the_last_result(store, monkeypatch):
    store.publish("refresh", {"a": store.put(table(1))})
    newer = store.put(table(2))

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        store.publish("refresh", {"a": newer})
    assert store.table("a")["value"][0] == 1
    assert not store.files.glob(store.path("**/*.partial"))


def test_a_result_whose_output_was_deleted_is_not_recalled(store):
    outputs = store.remember("key", {"a": table(1), "b": [1]})
    assert store.recall("key") == outputs
    store.files.rm(store.path(f"objects/{outputs['a']}"))
    assert store.recall("key") == {}


@pytest.mark.parametrize(
    ("manifest", "remedy"),
    [(json.dumps({"format_version": FORMAT_VERSION + 1}), "Upgrade slopecast"), ("{", "backup")],
)
def test_a_newer_or_damaged_manifest_is_refused_untouched(store, manifest, remedy):
    store.write("manifest.json", manifest.encode())
    with pytest.raises(InputError, match=remedy), writing(store):
        pass
    assert store.files.ls(store.url) == [store.path("manifest.json")]


def test_the_lock_dies_with_its_holder(store):
    hold = (
        "import sys; from slopecast.storage.store.lock import writing, Store\n"
        "with writing(Store(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    entered = threading.Event()

    def enter():
        with writing(store):
            entered.set()

    with subprocess.Popen([sys.executable, "-c", hold, store.url], **pipes) as holder:
        holder.stdout.readline()
        threading.Thread(target=enter, daemon=True).start()
        assert not entered.wait(0.5)
        holder.kill()
    assert entered.wait(30)


def test_a_writer_whose_lease_was_taken_over_publishes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "LAPSES_AFTER_S", 0.3)
    store = Store(f"memory://{tmp_path.name}")
    store.write("leases/7", b"a holder that died")
    with writing(store):
        store.publish("refresh", {"a": store.put(table(1))})
        store.write("leases/9", b"the next holder")
        with pytest.raises(SourceUnavailableError, match="took over"):
            store.publish("refresh", {"a": store.put(table(2))})
    assert store.table("a")["value"][0] == 1


def test_pruning_spares_what_is_issued_published_or_in_use(store):
    old = store.remember("old", {"fit": [0], "issued": table(1), "input": table(2)})
    run = Store(store.url)
    kept = run.remember("kept", {"fit": [3]})
    run.publish("refresh", {"a": run.put(table(4))})
    with run.editing() as manifest:
        issue = {"origin": "2020-01-31", "issued_at": "2020-02-01", "revision": 1, "version": "1"}
        manifest.issues.append(Issue(**issue, forecast=old["issued"], inputs={"a": old["input"]}))

    assert prune(store, keep_days=1) == (0, 0)
    assert prune(store, keep_days=0)[0] == 2
    assert [store.has(ref) for ref in old.values()] == [False, True, True]
    assert store.recall("kept") == kept
    assert store.table("a")["value"][0] == 4


def test_exported_text_cannot_run_as_a_formula():
    names = ["=1+1", "+A", "-A", "@A", "白水河, east", None]
    buffer = io.BytesIO()
    write_csv(pd.DataFrame({"station": pd.Categorical(names), "mm": -1.5}), buffer)
    rows = list(csv.reader(buffer.getvalue().decode().splitlines()))[1:]
    assert rows == [[name, "-1.5"] for name in ("'=1+1", "'+A", "'-A", "'@A", "白水河, east", "")]


SITE_ALERTS = pd.DataFrame({"date": [pd.Timestamp("2020-01-31")], "level": "normal", "reason": ""})


@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (SITE_ALERTS.drop(columns="reason"), "`reason` is missing"),
        (SITE_ALERTS.assign(extra=1), "`extra` is not declared"),
        (SITE_ALERTS.assign(date="2020-01-31"), "`date` is str, not time"),
    ],
)
def test_a_table_that_breaks_its_schema_is_not_published(store, broken, fault):
    store.publish("refresh", {"site_alerts": store.put(SITE_ALERTS)})
    with pytest.raises(TypeError, match=fault):
        store.publish("refresh", {"site_alerts": store.put(broken)})
    assert store.table("site_alerts").equals(SITE_ALERTS)
