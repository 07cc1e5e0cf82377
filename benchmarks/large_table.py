"""Time the reading and validation of a synthetic logger table, in a process of its own.

python benchmarks/large_table.py [YEARS]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

STATIONS = 20
READINGS_PER_YEAR = 365 * 24 * 6


def write(path: Path, years: int) -> None:
    count = years * READINGS_PER_YEAR
    dates = np.datetime64("2010-01-01", "s") + np.arange(count) * np.timedelta64(10, "m")
    steps = np.random.default_rng(0).normal(0.003, 0.05, (count, STATIONS))
    names = pa.array([f"GP{number:02}" for number in range(STATIONS)])
    table = {
        "date": pa.array(dates).cast(pa.string()).take(np.repeat(np.arange(count), STATIONS)),
        "station": names.take(np.tile(np.arange(STATIONS), count)),
        "displacement_mm": steps.cumsum(axis=0).round(2).ravel(),
    }
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(path: Path) -> None:
    from slopecast.storage.sources import fetch
    from slopecast.storage.store import Store
    from slopecast.storage.tables.read import read_displacement
    from slopecast.storage.tables.settings import DisplacementSource
    from slopecast.tasks.suites import run_suite

    def lap(step: str) -> None:
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # On Linux.
        print(f"{step:10} {time.process_time():5.1f} CPU s so far, peak {peak_gb:.2f} GB")

    lap("imported")
    files = fetch(str(path))
    lap("fetched")
    parsed = read_displacement(files, DisplacementSource(path=str(path)))
    lap("read")
    run_suite("displacement", parsed.table, "displacement_mm", parsed.expectations)
    lap("validated")
    Store(str(path.parent)).put(parsed.table)
    lap("stored")
    print(f"{len(parsed.table):,} readings, {files[0].size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "displacement.csv"
        years = int(sys.argv[1]) if sys.argv[1:] else 10
        for work, arguments in (write, (file, years)), (measure, (file,)):
            process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
            process.start()
            process.join()
