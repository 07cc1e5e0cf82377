"""Synthetic sites of any size, for the speed benchmark."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.demo import write_site

SEED = 7
STATIONS = 20
READINGS_PER_YEAR = 365 * 24 * 6


def synthetic_site(folder, stations=3, years=6, step="month", seed=SEED, settings="", ndvi=True):
    """Its last origin is in August, so that one more month is due no refit."""
    slope = simulate(seed, years, step, end="2025-08-31")
    copies = [
        slope.readings.assign(
            station=slope.readings["station"] + f"-{copy}",
            displacement_mm=(slope.readings["true_mm"] * (1 + copy / 5))
            + np.random.default_rng([seed, copy]).normal(0, 3, len(slope.readings)),
        )
        for copy in range(-(-stations // 3))
    ]
    readings = pd.concat(copies).round({"displacement_mm": 1})
    readings = readings[readings["station"].isin(readings["station"].unique()[:stations])]
    file = write_site(folder, replace(slope, readings=readings))
    text = file.read_text().replace("synthetic-demo", folder.name).replace('"month"', f'"{step}"')
    file.write_text((text if ndvi else text.partition("[ndvi]")[0]) + settings)
    return file


def add_month(file: Path) -> None:
    for table in file.parent.glob("*.csv"):
        rows = pd.read_csv(table, parse_dates=["date"])
        added = rows[rows["date"].between("2025-08-01", "2025-08-31")]
        added = added.assign(date=added["date"] + pd.Timedelta(days=30))
        if "displacement_mm" in added:
            added["displacement_mm"] += 10
        added[added["date"] > "2025-08-31"].to_csv(table, mode="a", header=False, index=False)


def write_loggers(path: Path, years: int) -> int:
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
    return count * STATIONS
