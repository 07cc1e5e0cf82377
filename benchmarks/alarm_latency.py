"""How long an alarm takes to reach a webhook under `slopecast up`, while the machine is busy.

Two studies and a backtest of the same synthetic site run throughout. The time counts from when the
data has settled, which is `settle_s` after the file was written. The target is 10 s.
"""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pandas as pd
from harness import COMMAND, show
from sites import synthetic_site

SETTLE_S = 10
SETTINGS = f'\n[schedule]\nsettle_s = {SETTLE_S}\n[[notify]]\nurl_env = "BENCHMARK_WEBHOOK"\n'
SURGE_MM = 150, 600, 3000
PAPERS = "attention-moe", "tsd-tet"
# Networks that the site does not use, so the backtest has all of their fits to make.
BACKTESTED = "lstm,gru,tcn,transformer,informer"


@contextmanager
def webhook() -> Iterator[tuple[str, queue.Queue]]:
    """An Apprise URL, and a queue of the arrival time and subject of each message to it."""
    arrivals: queue.Queue = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            content = json.loads(self.rfile.read(int(self.headers["content-length"])))
            arrivals.put((time.monotonic(), content["title"]))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}", arrivals
        server.shutdown()


@contextmanager
def started(log: Path, environment: dict[str, str], *words: object) -> Iterator[subprocess.Popen]:
    with log.open("a") as output:
        command = list(map(str, [COMMAND, *words]))
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        process.kill()


def wait_until(is_so: Callable[[], object], what: str, log: Path) -> None:
    give_up_at = time.monotonic() + 600
    while not is_so():
        if time.monotonic() > give_up_at:
            sys.exit(f"Gave up waiting until {what}.\n{log.read_text()[-4000:]}")
        time.sleep(1)


def running(api: httpx.Client, flow: str) -> int:
    wanted = {"flows": {"name": {"any_": [flow]}}}
    wanted["flow_runs"] = {"state": {"type": {"any_": ["RUNNING"]}}}
    return api.post("/flow_runs/count", json=wanted).raise_for_status().json()


def add_surge(readings: Path, station: str) -> None:
    last = pd.read_csv(readings, parse_dates=["date"]).query("station == @station").iloc[-1]
    with readings.open("a") as file:
        for months in range(1, len(SURGE_MM) + 1):
            day = last["date"] + pd.offsets.MonthEnd(months)
            moved_mm = last["displacement_mm"] + sum(SURGE_MM[:months])
            file.write(f"{day:%Y-%m-%d},{station},{moved_mm:.1f}\n")


def seconds_to_alarm(readings: Path, station: str, arrivals: queue.Queue) -> float:
    add_surge(readings, station)
    settled_at = time.monotonic() + SETTLE_S
    while True:
        arrived_at, subject = arrivals.get(timeout=120)
        if subject.startswith("ALARM") and station in subject:
            return arrived_at - settled_at


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        site, log = synthetic_site(folder / "busy", settings=SETTINGS, ndvi=False), folder / "log"
        readings = site.with_name("displacement.csv")
        url, arrivals = stack.enter_context(webhook())
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=60, trust_env=False)
        environment = os.environ | {
            "BENCHMARK_WEBHOOK": url,
            "PREFECT_API_URL": str(api.base_url).rstrip("/"),
            "PREFECT_HOME": str(folder / "prefect"),
            "SLOPECAST_STORE": str(folder / "store"),
        }
        stack.enter_context(started(log, environment, "up", site, "--port", port))
        wait_until(lambda: "The alert lane is ready" in log.read_text(), "`up` was ready", log)

        for paper in PAPERS:
            deployment = api.get(f"/deployments/name/study/{paper}").json()["id"]
            api.post(f"/deployments/{deployment}/create_flow_run", json={}).raise_for_status()
        stack.enter_context(started(log, environment, "backtest", site, "--models", BACKTESTED))
        wait_until(
            lambda: (
                running(api, "study") == 2 and running(api, "backtest") and running(api, "train")
            ),
            "the studies and the backtest were training",
            log,
        )
        rows = []
        for station in pd.read_csv(readings)["station"].unique():
            seconds = seconds_to_alarm(readings, station, arrivals)
            busy = {f"{flow} runs": running(api, flow) for flow in ("study", "backtest", "refresh")}
            rows.append({"alarm at": station, "seconds after settling": seconds, **busy})
        show(f"An alarm's message, on {os.cpu_count()} cores, and what still ran then", rows, 1)


if __name__ == "__main__":
    main()
