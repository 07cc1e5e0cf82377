"""`slopecast up` with real workers, as a data engineer meets it."""

import os
import signal
import time
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import psutil
import pytest
from servers import Api, eventually, family_of, free_port, running
from sites import COMMAND, append_month, make_site, published, slopecast

from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.site import open_site
from slopecast.storage.store.lock import writing

pytestmark = pytest.mark.integration

SETTLE_S = 10
NAME = "watched"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("stack"), free_port()
    quick = f"[schedule]\nsettle_s = {SETTLE_S}\n"
    site = make_site(folder / "site", simulate(years=2), ["attention_moe"], NAME, extra=quick)
    api = Api(f"http://127.0.0.1:{port}/api")
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect")}
    with running([COMMAND, "up", site, "--port", port], folder / "up.log", env=environment) as up:
        eventually(lambda: "slopecast is up" in (folder / "up.log").read_text())
        client = environment | {"PREFECT_API_URL": api.url}
        yield SimpleNamespace(site=site, api=api, up=up, client=client, folder=folder)


def refreshes(stack):
    return stack.api.runs(f"refresh {NAME}")


def next_refresh(stack, after):
    return stack.api.finished(eventually(lambda: refreshes(stack)[after:])[0]["id"])


def assert_quiet(stack, count):
    """No further run is started, nor is one waiting to be."""
    time.sleep(2.5 * SETTLE_S)
    started = stack.api.post("/flow_runs/filter", {"flows": {"name": {"any_": ["refresh"]}}})
    assert len([run for run in started if not run["auto_scheduled"]]) == count


def test_data_that_landed_while_down_is_picked_up_and_trained_on_the_pool(stack):
    assert next_refresh(stack, 0)["state_name"] == "Completed"
    (child,) = stack.api.post("/flow_runs/filter", {"flows": {"name": {"any_": ["train"]}}})
    assert (child["work_pool_name"], child["state_name"]) == ("slopecast-training", "Completed")
    assert "attention_moe" in set(published(stack.site)["forecast"]["model"])


def test_a_slow_burst_of_files_gives_one_run_with_all_of_it(stack):
    before = len(refreshes(stack))
    with stack.site.with_name("rainfall.csv").open("a") as rain:
        for piece in "2026-01-01,", "4.0\n2026-0", "1-02,0\n":
            rain.write(piece)
            rain.flush()
            time.sleep(SETTLE_S / 2)
    origin = append_month(stack.site)
    assert next_refresh(stack, before)["state_name"] == "Completed"
    assert published(stack.site)["forecast"]["origin"].max() == origin
    assert_quiet(stack, before + 1)


def test_data_that_lands_during_a_run_gives_one_more(stack):
    before = len(refreshes(stack))
    with writing(open_site(stack.site)[1]):
        assert slopecast("notify", stack.site, env=stack.client).returncode == 0
        eventually(lambda: refreshes(stack)[before:])
        event = {
            "id": str(uuid.uuid4()),
            "occurred": datetime.now(UTC).isoformat(),
            "event": "slopecast.data.landed",
            "resource": {"prefect.resource.id": f"slopecast.site.{NAME}"},
        }
        stack.api.post("/events", [event])
        waiting = {"flow_runs": {"state": {"name": {"any_": ["AwaitingConcurrencySlot"]}}}}
        eventually(lambda: stack.api.post("/flow_runs/filter", waiting))
    first, second = next_refresh(stack, before), next_refresh(stack, before + 1)
    assert first["state_name"] == second["state_name"] == "Completed"
    assert first["end_time"] < second["start_time"]
    assert_quiet(stack, before + 2)


def test_deploying_again_changes_nothing(stack):
    def registered():
        deployments = stack.api.post("/deployments/filter")
        automations = stack.api.post("/automations/filter")
        return (
            sorted((each["id"], len(each["schedules"])) for each in deployments),
            sorted(each["name"] for each in automations),
        )

    before = registered()
    assert slopecast("deploy", stack.site, env=stack.client).returncode == 0
    assert registered() == before
    assert (len(before[0]), len(before[1])) == (6, 2)
    for deployment in stack.api.post("/deployments/filter"):
        form = deployment["parameter_openapi_schema"]["properties"]
        assert all(field.get("description") for field in form.values()), deployment["name"]


def test_a_web_page_cannot_drive_the_server(stack):
    foreign = {"origin": "https://example.invalid", "content-type": "text/plain"}
    assert httpx.post(f"{stack.api.url}/events", content="[]", headers=foreign).status_code == 403


def test_sigterm_stops_everything(stack):
    family = family_of(stack.up)
    assert len(family) >= 4
    stack.up.send_signal(signal.SIGTERM)
    assert stack.up.wait(90) == 0
    assert not [each for each in psutil.wait_procs(family, 10)[1] if each.status() != "zombie"]
