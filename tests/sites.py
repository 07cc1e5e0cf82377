"""Small synthetic sites on disk, and ways to look at what a run did to them."""

import hashlib
import logging
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from slopecast.storage.demo import write_site
from slopecast.storage.site import open_site

TABLES = ["readings", "aligned", "components", "forecast", "backtest", "metrics", "alerts"]
COMMAND = str(Path(sys.executable).with_name("slopecast"))


def make_site(folder, slope, models=(), name="synthetic-demo", ndvi=False, extra=""):
    file = write_site(folder, slope)
    text = file.read_text().replace("synthetic-demo", name)
    if not ndvi:
        text = text.partition("[ndvi]")[0]
        shutil.rmtree(folder / "ndvi")
    file.write_text(f"{text}\n[training]\nmodels = {list(models)}\nseeds = [1]\n{extra}")
    return file


def append_month(file, moved_mm=12.0):
    """One more survey of every station. Returns its date."""
    path = file.with_name("displacement.csv")
    readings = pd.read_csv(path, parse_dates=["date"])
    last = readings[readings["date"] == readings["date"].max()]
    added = last.assign(
        date=last["date"] + pd.offsets.MonthEnd(),
        displacement_mm=last["displacement_mm"] + moved_mm,
    )
    added.to_csv(path, mode="a", header=False, index=False)
    return added["date"].iloc[0]


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def published(file, as_of=None):
    store = open_site(file, as_of)[1]
    return {name: store.table(name) for name in TABLES}


def same_tables(first, second, names=TABLES):
    return all(first[name].equals(second[name]) for name in names)


def fingerprint(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def slopecast(*arguments, **options):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


@contextmanager
def task_states():
    """The final state of each task run, by its name, as Prefect logs it."""
    states = {}

    class Listener(logging.Handler):
        def emit(self, line):
            if (message := line.getMessage()).startswith("Finished in state "):
                states[line.task_run_name] = message.split()[3].partition("(")[0]

    logger, listener = logging.getLogger("prefect.task_runs"), Listener()
    logger.addHandler(listener)
    try:
        yield states
    finally:
        logger.removeHandler(listener)
