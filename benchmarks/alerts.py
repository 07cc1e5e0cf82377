"""Print the tables of docs/alerts.md: real records, lead times, false alarms and speed.

Real records are read from SLOPECAST_REFERENCE_DATA. Name tables as arguments to run only those.
"""

import sys
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from harness import DATA, show

from slopecast.models.alerts.levels import LEVELS, RAISED
from slopecast.models.alerts.station import replay
from slopecast.models.alerts.status import site_levels
from slopecast.models.alerts.table import alerts_table
from slopecast.models.record.screening import record_clock, screen
from slopecast.models.simulation.run_ups import (
    changing_creep_mm,
    exponential_mm,
    failing_mm,
    noise_mm,
    readings_table,
)
from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.site import open_site

SEEDS = range(20)
INTERVAL_DAYS = {"monthly": 30.44, "weekly": 7.0, "daily": 1.0, "hourly": 1 / 24}
KABASAN_FAILURE_S = 24_628
COLUMNS = ["date", "station", "displacement_mm"]
# How often it is read, the run-up's days, the creep before it in mm/day, and the noise in mm.
RUN_UPS = [
    ("monthly", 720, 0.5, 5.0),
    ("weekly", 180, 0.5, 3.0),
    ("daily", 90, 0.5, 1.0),
    ("daily", 90, 0.5, 5.0),
    ("daily", 20, 2.0, 1.0),
    ("hourly", 20, 0.5, 1.0),
]
SHAPES = {
    "concave (power 0.75)": partial(failing_mm, power=0.75),
    "straight": partial(failing_mm, power=1),
    "convex (power 1.5)": partial(failing_mm, power=1.5),
    "convex (power 2)": partial(failing_mm, power=2),
    "exponential": partial(exponential_mm, final=200),
}


def alerts_of(readings, step):
    screened = screen(readings)[0]
    return alerts_table(screened, step, record_clock(screened))


def real():
    """Station-periods at each level, from the readings alone."""
    for folder in sorted((DATA / "sites").iterdir()):
        site = open_site(folder)[0]
        alerts = alerts_of(
            pd.read_csv(site.displacement.path, parse_dates=["date"], usecols=COLUMNS), site.step
        )
        counts, years = alerts["level"].value_counts(), alerts["date"].dt.year
        levels = {level: counts.get(level, 0) for level in LEVELS}
        span = f"{years.min()}-{years.max()}"
        yield {"site": folder.name, "years": span, "step": site.step, **levels}


def holds(levels, failure):
    """For each failure window, whether it holds the failure. A blank end is open."""
    windows = levels.dropna(subset="failure_earliest")
    return (windows["failure_earliest"] <= failure) & ~(windows["failure_latest"] < failure)


def chambon():
    """Each day's level and failure window."""
    file = DATA / "as_published/chambon/TP_Chambon.xlsx"
    sheet = pd.read_excel(file, header=2, engine="calamine")
    for row in replay(sheet.iloc[:, 0], sheet.iloc[:, 1]).tail(12).itertuples():
        fitted = pd.notna(row.failure_earliest)
        end = f"to {row.failure_latest:%d %b}" if pd.notna(row.failure_latest) else "onwards"
        window = f"{row.failure_earliest:%d %b} {end}" if fitted else ""
        yield {"reading": f"{row.time:%d %b}", "level": row.level, "failure window": window}


def kabasan():
    """Seconds before the failure. A window is counted at each reading that had one."""
    file = DATA / "as_published/mount_kabasan/Japan_exp_complete_period_data.csv"
    table = pd.read_csv(file, skiprows=4, index_col=0).dropna()
    table = table[table.index < KABASAN_FAILURE_S]
    for name in "Ext.3", "Ext.4", "Ext.5":
        levels = replay(table.index, table[f"{name}_corr_(m)"] * 1000).set_index("time")
        levels.index = KABASAN_FAILURE_S - levels.index
        windows = (
            levels[["failure_earliest", "failure_latest"]].dropna(how="all") - KABASAN_FAILURE_S
        )
        held = holds(windows, 0)
        last_minute = windows[windows.index <= 60].dropna()
        ahead, (earliest, latest) = last_minute.index[0], last_minute.iloc[0]
        yield {
            "instrument": name,
            "first warning or alarm": f"{levels.index[levels['level'].isin(RAISED[1:])].max():.0f}",
            "first alarm": f"{levels.index[levels['level'] == 'alarm'].max():.0f}",
            "windows": len(windows),
            "holding the failure": f"{held.mean():.0%}",
            "first of the last minute": f"at {ahead:.0f}: {earliest:+.0f} to {latest:+.0f}",
        }


def run_ups():
    """Each kind of run-up and its seeds' levels, with times in days before the failure."""
    for (cadence, run_up, creep, noise), shape in product(RUN_UPS, SHAPES):
        interval, onset = INTERVAL_DAYS[cadence], 120 if cadence == "hourly" else 730
        failure, replays = onset + run_up, []
        for seed in SEEDS:
            days = np.arange(np.random.default_rng(seed).random() * interval, failure, interval)
            moved = SHAPES[shape](days, onset, failure, creep) + noise_mm(
                days, "white", noise, seed
            )
            levels = replay((days - failure) * 86_400, moved)[days > onset]
            replays.append(levels.assign(**levels.select_dtypes("number") / 86_400))
        case = {"readings": cadence, "run-up (days)": run_up, "creep (mm/day)": creep}
        yield case | {"noise (mm)": noise, "shape": shape}, replays


def leads():
    """Days from the first warning and alarm to the failure: the median, and the least."""
    for case, replays in run_ups():
        if case["shape"] in ("straight", "exponential"):
            warning, alarm = (
                np.array(
                    [
                        abs(min([0, *levels["time"][levels["level"].isin(high)]]))
                        for levels in replays
                    ]
                )
                for high in (RAISED[1:], RAISED[2:])
            )
            yield case | {
                "warning": f"{np.median(warning):.1f} ({warning.min():.1f})",
                "alarm": f"{np.median(alarm):.1f} ({alarm.min():.1f})",
                "alarmed": f"{(alarm > 0).sum()}/{len(alarm)}",
            }


def windows():
    """Failure windows on the run-ups that are read daily or hourly."""
    by_shape = {shape: [] for shape in SHAPES}
    for case, replays in run_ups():
        if case["readings"] in ("daily", "hourly"):
            by_shape[case["shape"]] += replays
    for shape, replays in by_shape.items():
        held = [holds(levels, 0) for levels in replays]
        given = pd.concat(replays).dropna(subset="failure_earliest")
        width = (given["failure_latest"] - given["failure_earliest"]) / -given["time"]
        yield {
            "shape": shape,
            "run-ups": len(held),
            "given a window": f"{np.mean([len(each) > 0 for each in held]):.0%}",
            "whose last window holds": f"{np.mean([each.tail(1).any() for each in held]):.0%}",
            "all windows that hold": f"{pd.concat(held).mean():.0%}",
            "open-ended": f"{width.isna().mean():.0%}",
            "median width, over the time left": f"{width.median():.1f}",
        }


def creep():
    """The share of days above normal, on slopes whose creep changes pace under 1 mm/day."""
    days = np.arange(4 * 365.0)
    for kind, size in product(["white", "drifting", "thermal", "rounded"], [0.3, 2.0]):
        shares = []
        for seed in SEEDS:
            moved = changing_creep_mm(days, seed) + noise_mm(days, kind, size, seed)
            shares.append(
                alerts_of(readings_table(days, moved), "day")["level"].isin(RAISED).mean()
            )
        yield {
            "noise": f"{kind}, {size:g} mm",
            "mean": f"{np.mean(shares):.1%}",
            "worst": f"{max(shares):.1%}",
        }


def false_alarms():
    """The share of station-periods at each level, on slopes that never fail."""

    def row(cadence, slope, tables):
        levels = pd.concat(tables)["level"]
        shares = {level: f"{(levels == level).mean():.2%}" for level in RAISED}
        return {"readings": cadence, "slope": slope, "periods": len(levels), **shares}

    cadences = [("monthly", "month", 8, 5.0), ("daily", "week", 4, 2.0), ("hourly", "day", 1, 1.0)]
    for cadence, step, years, size in cadences:
        days = np.arange(0, 365 * years, INTERVAL_DAYS[cadence])
        for kind in "white", "drifting", "thermal", "spiky", "rounded":
            # Half of the slopes stand still, and half creep.
            series = [seed % 2 * 0.5 * days + noise_mm(days, kind, size, seed) for seed in SEEDS]
            tables = [alerts_of(readings_table(days, each), step) for each in series]
            yield row(cadence, f"{kind} noise, {size:g} mm", tables)
    for cadence, read, step in ("monthly", "month", "month"), ("daily", "day", "week"):
        tables = [alerts_of(simulate(seed, step=read).readings, step) for seed in SEEDS]
        yield row(cadence, "seasonal steps", tables)


def speed():
    """CPU seconds for the alerts of 10-minute loggers, screening aside."""
    days = np.arange(500_000) / 144
    series = [0.2 * days + noise_mm(days, "thermal", 0.5, seed) for seed in SEEDS]
    tables = [readings_table(days, each, f"L{number}") for number, each in enumerate(series)]
    readings = screen(pd.concat(tables, ignore_index=True).astype({"station": "category"}))[0]
    for step in "month", "day":
        start = time.process_time()
        site_levels(alerts_table(readings, step, readings["date"].max()))
        seconds = f"{time.process_time() - start:.1f}"
        yield {"readings": len(readings), "stations": len(tables), "step": step, "CPU s": seconds}


if __name__ == "__main__":
    for table in real, chambon, kabasan, leads, windows, creep, false_alarms, speed:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            show(table.__doc__, table())
