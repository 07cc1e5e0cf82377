"""The command line's times, for docs/performance.md.

    python benchmarks/speed.py [commands] [peers] [loggers] [fleet]

Each time is that of a whole process, imports included, against a Prefect server that is already
running on the same cores. Run it on a quiet machine. All sites but Baishuihe are synthetic.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import httpx
import pandas as pd
import psutil
from harness import COMMAND, PEERS_PYTHON, real_site, show, timed
from sites import SEED, add_month, synthetic_site, write_loggers

from slopecast.models.evaluation.backtest import blocks
from slopecast.models.forecasters.registry import Model
from slopecast.models.networks.inputs import ALL_CHANNELS
from slopecast.models.record.record import Record
from slopecast.storage.site import open_site

# The usual site, and one with ten times its readings.
SIZES = {"3 stations, 6 years": (3, 6), "15 stations, 12 years": (15, 12)}


def with_memory(*command: object) -> dict[str, float]:
    """Wall time, and the peak memory of a command and its children, shared pages counted once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=DEVNULL, stderr=DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.3)
    if process.returncode:
        sys.exit(f"{command[:3]} failed")
    return {"seconds": time.perf_counter() - start, "peak GB": peak / 1e9}


def commands(root: Path) -> None:
    columns = {}
    for size, (stations, years) in SIZES.items():
        site = synthetic_site(root / f"site-{stations}", stations, years)
        seconds = {"prepare": timed(COMMAND, "prepare", site)}
        shutil.rmtree(site.with_name("store"))
        seconds["refresh, cold"] = timed(COMMAND, "refresh", site)
        add_month(site)
        seconds["refresh, one new month"] = timed(COMMAND, "refresh", site)
        seconds["refresh, nothing changed"] = timed(COMMAND, "refresh", site)
        for stage in site.parent.glob("store/*/stages/compose-bulletin-*"):
            stage.unlink()
        seconds["refresh, only the bulletin"] = timed(COMMAND, "refresh", site)
        seconds["export backtest"] = timed(COMMAND, "export", site, "backtest")
        seconds["status"] = timed(COMMAND, "status", site)
        for paper in "attention-moe", "tsd-tet":
            study = ["study", site, "--paper", paper, "--quick"]
            seconds[f"study --paper {paper} --quick"] = timed(COMMAND, *study)
        columns[size] = seconds
    show("Seconds", pd.DataFrame(columns).reset_index(names="command"), digits=1)


def against_neuralforecast(site: Path, scratch: Path, models: list, seeds: list[int]) -> dict:
    """The peer gets the same increments, refit dates and origins, and as many input channels."""
    os.environ["SLOPECAST_STORE"] = str(scratch)
    ours = timed(COMMAND, "backtest", site)
    timed(COMMAND, "prepare", site)
    settings, store = open_site(site)
    del os.environ["SLOPECAST_STORE"]
    aligned = store.table("aligned")
    periods = aligned["date"].rank(method="dense").astype(int) - 1
    levels = aligned.groupby("station")["displacement_mm"]
    increments = levels.transform(lambda mm: mm.interpolate(limit_area="inside").diff())
    series = pd.DataFrame({"unique_id": aligned["station"], "ds": periods, "y": increments})
    drivers = aligned.filter(regex="rainfall|level").ffill().bfill()
    drivers = (drivers - drivers.mean()) / drivers.std()
    channels = ALL_CHANNELS - 1 if len(models) == 1 else drivers.shape[1]
    series = series.assign(
        **{f"x{n}": drivers.iloc[:, n % drivers.shape[1]] for n in range(channels)}
    )
    series.dropna().to_parquet(scratch / "series.parquet")
    record = Record(settings.step, pd.DataFrame(), aligned[["date"]].drop_duplicates())
    refits = [block.start for block in blocks(record, Model("lstm"))]
    plan = {"models": models, "seeds": seeds, "refits": refits}
    (scratch / "plan.json").write_text(json.dumps(plan))
    script = Path(__file__).with_name("neural_peer.py")
    theirs = timed(PEERS_PYTHON, script, scratch / "series.parquet", scratch / "plan.json")
    return {"slopecast (s)": ours, "neuralforecast (s)": theirs, "ratio": theirs / ours}


def peers(root: Path) -> None:
    lstm = {"h": 6, "input_size": 26, "max_steps": 400, "windows_batch_size": 32}
    lstm |= {"encoder_hidden_size": 73, "encoder_n_layers": 1, "decoder_layers": 1}
    rows = []
    for years, seeds in (2, [1, 2]), (4, [1, 2, 3, 4, 5]):
        settings = f'[training]\nmodels = ["lstm"]\nsize = "paper"\nseeds = {seeds}\n'
        site = synthetic_site(root / f"lstm-{years}", 3, years, "week", SEED, settings, ndvi=False)
        times = against_neuralforecast(site, root / f"store-{years}", [["LSTM", lstm]], seeds)
        rows.append({"work": f"LSTM, {years} years of weeks, {len(seeds)} seeds", **times})
    usual = [[name, {"h": 6, "input_size": 12, "max_steps": 300}] for name in ("LSTM", "NHITS")]
    times = against_neuralforecast(real_site("baishuihe"), root / "store", usual, [1])
    show("`backtest`", [*rows, {"work": "Baishuihe, all default models", **times}], digits=1)


def loggers(root: Path) -> None:
    rows = []
    for years in 1, 10:
        (folder := root / f"loggers-{years}").mkdir()
        readings = write_loggers(folder / "displacement.csv", years)
        (folder / "site.toml").write_text('name = "a"\n[displacement]\npath = "displacement.csv"')
        rows.append({"readings": f"{readings:,}", **with_memory(COMMAND, "prepare", folder)})
    show("`prepare` of 10-minute readings from 20 stations", rows)


def fleet(root: Path) -> None:
    """Short records and one seed, which keeps the larger fleet to a quarter of an hour."""
    rows, settings = [], "[training]\nseeds = [1]\n"
    for count in 10, 100:
        folders = [root / f"fleet-{count}-{number}" for number in range(count)]
        for seed, folder in enumerate(folders):
            synthetic_site(folder, 10, 2, seed=seed, settings=settings, ndvi=False)
            readings = pd.read_csv(folder / "displacement.csv").query("date >= '2024'")
            readings.to_csv(folder / "displacement.csv", index=False)
        rows.append({"sites": count, **with_memory(COMMAND, "refresh", *folders)})
    show("`refresh` of sites with 10 stations and 20 months each", rows)


@contextmanager
def server(root: Path) -> Iterator[None]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/api"
    os.environ.pop("SLOPECAST_STORE", None)
    os.environ |= {"PREFECT_HOME": str(root / "prefect"), "PREFECT_API_URL": url}
    serve = ["uvicorn", "--factory", "slopecast.deployments.server:create_app", "--port", str(port)]
    with subprocess.Popen([sys.executable, "-m", *serve, "--log-level", "error"]) as process:
        try:
            client = httpx.Client(transport=httpx.HTTPTransport(retries=8))
            client.get(f"{url}/health").raise_for_status()
            yield
        finally:
            process.terminate()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, server(Path(scratch)):
        for part in commands, peers, loggers, fleet:
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part(Path(scratch))
