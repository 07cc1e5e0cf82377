"""Alarms reach a real SMTP server and a webhook, through outages and a kill."""

import os
import signal
import subprocess
import sys

import pytest
from receivers import (
    SECRET,
    SURGE,
    files_with_secret,
    mailbox,
    webhook,
    write_readings,
    write_site,
)
from servers import Api, eventually, free_port, running
from sites import COMMAND, replace_in, slopecast

from slopecast.storage.site import open_site
from slopecast.storage.store.lock import writing

pytestmark = pytest.mark.integration

KILLED_ONCE_PUBLISHED = """
import os, signal, sys
from slopecast.flows import refresh

refresh.tell = lambda store: os.killpg(0, signal.SIGKILL)
refresh.refresh(sys.argv[1])
"""


@pytest.fixture
def hook():
    with webhook() as hook:
        yield hook


@pytest.fixture
def mail():
    with mailbox() as mail:
        yield mail


@pytest.fixture
def environment(hook, mail):
    return os.environ | {"DUTY_HOOK": hook.url, "DUTY_MAIL": mail.url}


def test_a_kill_between_publishing_and_sending_loses_nothing(
    hook, mail, environment, prefect_server, tmp_path
):
    site, api = write_site(tmp_path, "killed"), Api(prefect_server)
    write_readings(site, A=SURGE)
    environment["PREFECT_API_URL"] = prefect_server
    command = [sys.executable, "-c", KILLED_ONCE_PUBLISHED, str(site)]
    killed = subprocess.run(command, env=environment, start_new_session=True)
    assert killed.returncode == -signal.SIGKILL
    assert "alarm" in set(open_site(site)[1].table("alerts")["level"])
    assert hook.messages == mail.messages == []

    hook.status = 503
    runs = [slopecast("refresh", site, env=environment)]
    assert (hook.subjects(), mail.subjects()) == ([], ["ALARM at killed: A"])
    hook.status = 200
    runs.append(slopecast("refresh", site, env=environment))
    assert hook.subjects() == mail.subjects() == ["ALARM at killed: A"]
    assert [run.returncode for run in runs] == [0, 0]
    eventually(lambda: api.events("slopecast.forecast.issued", "killed"))
    levels = [
        event["payload"]["level"] for event in api.events("slopecast.alert.changed", "killed")
    ]
    assert sorted(levels) == ["alarm", "normal"]

    site.write_text("name = ")
    runs.append(slopecast("refresh", site, env=environment))
    assert hook.subjects()[1:] == mail.subjects()[1:] == ["Refresh failed at killed"]
    assert not [run for run in runs if SECRET in run.stdout + run.stderr]
    assert not files_with_secret(tmp_path)


def test_under_up_an_alarm_passes_a_stuck_refresh_and_outages(hook, mail, environment, tmp_path):
    site, port, log = write_site(tmp_path / "site"), free_port(), tmp_path / "up.log"
    replace_in(site, '"DUTY_HOOK"', '"DUTY_HOOK"\nrepeat_minutes = 0.1')
    api, store = Api(f"http://127.0.0.1:{port}/api"), open_site(site)[1]
    environment["PREFECT_HOME"] = str(tmp_path / "prefect")
    # The lock keeps every refresh from finishing, and the first keeps the deployment's only slot.
    with writing(store), running([COMMAND, "up", site, "--port", port], log, env=environment):
        eventually(lambda: "Waiting for another run" in log.read_text(), 400)
        mail.stop()
        hook.status = 503
        write_readings(site, A=SURGE)
        eventually(
            lambda: all(f"Not sent to $DUTY_{to}" in log.read_text() for to in ("HOOK", "MAIL"))
        )
        hook.status = 200
        eventually(lambda: hook.subjects("not yet acknowledged"))
        mail.start()
        assert eventually(mail.subjects) == hook.subjects()[:1] == ["ALARM at hillside: A"]

        form = {"station": "A", "by": "Duty", "note": "The wire was caught", "stand_down": True}
        run = api.finished(api.start("acknowledge/hillside", **form))
        assert run["state_name"] == "Completed"
        assert eventually(lambda: mail.subjects()[1:]) == ["hillside: A down from alarm to watch"]
        eventually(lambda: api.events("slopecast.alert.acknowledged", "hillside"))
        assert "refresh" not in store.manifest().published_at
    assert "The wire was caught" in slopecast("export", site, "acknowledgements").stdout
    # This takes in the terminal's log and Prefect's database, beside the store and its pages.
    assert not files_with_secret(tmp_path)
