"""Deployments on a server of the user's own, with workers that fail, vanish or never come."""

import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from servers import eventually, family_of, kill, program, running
from sites import make_site, published, slopecast

from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.site import open_site
from slopecast.storage.store.lock import writing

pytestmark = pytest.mark.integration


@contextmanager
def worker(server, folder, pool, **environment):
    start = [sys.executable, "-m", "prefect", "worker", "start", "--pool", pool]
    with running(
        start, folder / f"{pool}.log", env=server.client | environment, cwd="/"
    ) as process:
        yield process


def deploy(server, folder, name, models=("attention_moe",), deadline_s=300):
    site = make_site(folder / name, simulate(years=2), models, name)
    run = slopecast("deploy", site, "--pickup-deadline", deadline_s, env=server.client)
    assert f"refresh/{name}" in run.stdout, run.stderr
    return site


def training_runs(server, parent):
    query = {
        "flow_runs": {"parent_flow_run_id": {"any_": [parent]}},
        "sort": "EXPECTED_START_TIME_ASC",
    }
    return [run["state_name"] for run in server.api.post("/flow_runs/filter", query)]


def press_retry(server, run_id):
    """Returns every address that the UI asked for."""
    requested = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.set_default_timeout(60_000)
        page.on("request", lambda request: requested.append(request.url))
        address = server.api.url.removesuffix("/api")
        page.goto(address)
        page.locator("input[type=password]").fill(server.password)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Runs", exact=True).wait_for()
        page.goto(f"{address}/runs/flow-run/{run_id}")
        page.get_by_role("button", name="Open menu").click()
        page.get_by_role("menuitem", name="Retry").click()
        page.get_by_role("button", name="Retry").click()
        eventually(lambda: server.api.run(run_id)["state_type"] != "FAILED")
        server.api.finished(run_id)
        page.get_by_role("tab", name="Task Runs").click()
        page.get_by_placeholder("Search by run name").fill("validate")
        page.get_by_role("tabpanel").get_by_text("Cached").first.wait_for()
    return requested


def test_with_no_training_worker_the_run_trains_itself_and_says_so(server, tmp_path):
    site = deploy(server, tmp_path, "alone", deadline_s=2)
    with worker(server, tmp_path, "slopecast-cpu"):
        run = server.api.finished(server.api.start("refresh/alone", wait_for_rest=False))
    assert run["state_name"] == "Completed"
    assert "trained here, on the CPU" in server.api.logs(run["id"])
    assert training_runs(server, run["id"]) == ["Cancelled"]
    assert "attention_moe" in set(published(site)["forecast"]["model"])


def test_a_failed_child_fails_its_parent_and_retry_redoes_only_the_rest(server, tmp_path):
    site = deploy(server, tmp_path, "retried")
    # The training worker's torch is broken, until this file goes.
    broken = tmp_path / "libraries" / "torch.py"
    broken.parent.mkdir()
    broken.write_text("raise RuntimeError('CUDA driver version is insufficient')")
    with (
        worker(server, tmp_path, "slopecast-cpu"),
        worker(server, tmp_path, "slopecast-training", PYTHONPATH=str(broken.parent)),
    ):
        run = server.api.finished(server.api.start("refresh/retried", wait_for_rest=False))
        assert run["state_name"] == "Failed"
        assert "CUDA driver" in run["state"]["message"]
        eventually(lambda: server.api.events("slopecast.refresh.failed", "retried"))
        broken.unlink()
        requested = press_retry(server, run["id"])
        assert server.api.finished(run["id"])["state_name"] == "Completed"

    assert not [url for url in requested if url.startswith("http") and "//127.0.0.1" not in url]
    assert training_runs(server, run["id"]) == ["Failed", "Completed"]
    query = {"flow_runs": {"id": {"any_": [run["id"]]}}}
    tasks = server.api.post("/task_runs/filter", query)
    cached = {task["name"] for task in tasks if task["state_name"] == "Cached"}
    assert cached >= {"validate-displacement", "screen-readings", "align-record", "decompose"}
    assert len(published(site)["forecast"])


def test_a_dead_workers_run_is_marked_crashed_and_frees_its_slot(server, tmp_path):
    site = deploy(server, tmp_path, "orphaned", models=[])
    with worker(server, tmp_path, "slopecast-cpu") as doomed, writing(open_site(site)[1]):
        first = server.api.start("refresh/orphaned")
        beats = {"event": {"name": ["prefect.flow-run.heartbeat"]}}
        beats["resource"] = {"id": [f"prefect.flow-run.{first}"]}
        eventually(lambda: server.api.post("/events/filter", {"filter": beats})["events"])
        kill(family_of(doomed))
    with worker(server, tmp_path, "slopecast-cpu"):
        second = server.api.start("refresh/orphaned")
        assert server.api.finished(first)["state_name"] == "Crashed"
        assert server.api.finished(second)["state_name"] == "Completed"
