"""Real servers on loopback, and questions to ask of Prefect's."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    found = shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"`{name}` is not on PATH")
    return found


def eventually(question, seconds=240):
    """The first true answer. A server that is not listening yet has given none."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, ConnectionError):
            if answer := question():
                return answer
        time.sleep(0.4)
    raise AssertionError(f"Still not so after {seconds} s")


def wait_for_port(port):
    eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)


def family_of(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def running(command, log, **options):
    with log.open("a") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        family = family_of(process)
        with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired, psutil.TimeoutExpired):
            process.send_signal(signal.SIGINT)
            process.wait(30)
        kill(family)


class Api:
    def __init__(self, url, auth=None):
        self.url = url
        self.http = httpx.Client(base_url=url, auth=auth, timeout=60, trust_env=False)

    def post(self, path, body=None):
        answer = self.http.post(path, json=body or {}).raise_for_status()
        return answer.json() if answer.content else None

    def runs(self, name):
        """Runs of this name that are due or have started, oldest first."""
        query = {"flow_runs": {"name": {"any_": [name]}}, "sort": "START_TIME_ASC"}
        return self.post("/flow_runs/filter", query)

    def run(self, run_id):
        return self.http.get(f"/flow_runs/{run_id}").json()

    def start(self, deployment, **parameters):
        found = self.http.get(f"/deployments/name/{deployment}").raise_for_status().json()
        created = self.post(
            f"/deployments/{found['id']}/create_flow_run", {"parameters": parameters}
        )
        return created["id"]

    def finished(self, run_id):
        final = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}
        return eventually(lambda: (run := self.run(run_id))["state_type"] in final and run)

    def logs(self, run_id):
        lines = self.post("/logs/filter", {"logs": {"flow_run_id": {"any_": [run_id]}}})
        return "\n".join(line["message"] for line in lines)

    def events(self, name, site):
        query = {"event": {"name": [name]}, "resource": {"id": [f"slopecast.site.{site}"]}}
        return self.post("/events/filter", {"filter": query})["events"]
