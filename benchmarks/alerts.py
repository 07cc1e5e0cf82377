"""Print the tables of docs/alerts.md: real records, lead times, false alarms and speed.

Real records are read from SLOPECAST_REFERENCE_DATA. Name tables as arguments to run only those.
"""

import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from harness import DATA, show

from slopecast.models.alerts.levels import LEVELS, RAISED
from slopecast.models.alerts.station import replay
from slopecast.models.alerts.status import site_levels
from slopecast.models.alerts.table import alerts_table
from slopecast.models.record.screening import screen
from slopecast.models.simulation.run_ups import failing_mm, noise_mm, readings_table
from slopecast.models.simulation.synthetic import simulate

SEEDS = range(20)
INTERVAL_DAYS = {"monthly": 30.44, "weekly": 7.0, "daily": 1.0, "hourly": 1 / 24}
KABASAN_FAILURE_S = 24_628


def alerts_of(readings, step):
    return alerts_table(screen(readings)[0], step, readings["date"].max())


def real():
    """Station-periods at each level, on slopes that did not fail."""
    cases = [
        ("baishuihe", "month", 2007, 2008),
        ("baishuihe", "month", 2009, 2012),
        ("bazimen", "month", 2007, 2008),
        ("bazimen", "month", 2009, 2012),
        ("cleveland_corral", "week", 2002, 2018),
        ("qili", "week", 2016, 2017),
    ]
    for site, step, first, last in cases:
        readings = pd.read_csv(DATA / "sites" / site / "displacement.csv", parse_dates=["date"])
        alerts = alerts_of(readings, step)
        counts = alerts["level"][alerts["date"].dt.year.between(first, last)].value_counts()
        levels = {level: counts.get(level, 0) for level in LEVELS}
        yield {"site": site, "years": f"{first}-{last}", "step": step, **levels}


def chambon():
    """Each day's level and failure window."""
    file = DATA / "as_published/chambon/TP_Chambon.xlsx"
    sheet = pd.read_excel(file, header=2, engine="calamine")
    for row in replay(sheet.iloc[:, 0], sheet.iloc[:, 1]).tail(12).itertuples():
        fitted = pd.notna(row.failure_earliest)
        window = f"{row.failure_earliest:%d %b} to {row.failure_latest:%d %b}" if fitted else ""
        yield {"reading": f"{row.time:%d %b}", "level": row.level, "failure window": window}


def kabasan():
    """Seconds before the failure. A window is counted at each reading that had one."""
    file = DATA / "as_published/mount_kabasan/Japan_exp_complete_period_data.csv"
    table = pd.read_csv(file, skiprows=4, index_col=0).dropna()
    table = table[table.index < KABASAN_FAILURE_S]
    for name in "Ext.3", "Ext.4", "Ext.5":
        levels = replay(table.index, table[f"{name}_corr_(m)"] * 1000).set_index("time")
        levels.index = KABASAN_FAILURE_S - levels.index
        windows = levels[["failure_earliest", "failure_latest"]].dropna() - KABASAN_FAILURE_S
        held = (windows.iloc[:, 0] <= 0) & (windows.iloc[:, 1] >= 0)
        last_minute = windows[windows.index <= 60]
        ahead, (earliest, latest) = last_minute.index[0], last_minute.iloc[0]
        yield {
            "instrument": name,
            "first warning or alarm": f"{levels.index[levels['level'].isin(RAISED[1:])].max():.0f}",
            "first alarm": f"{levels.index[levels['level'] == 'alarm'].max():.0f}",
            "windows": len(windows),
            "holding the failure": f"{held.mean():.0%}",
            "first window of the last minute": f"at {ahead:.0f}: {earliest:+.0f} to {latest:+.0f}",
        }


def leads():
    """Days from the first warning and alarm to the failure: the median, and the least."""
    cases = [
        ("monthly", 720, 0.5, 5.0),
        ("weekly", 180, 0.5, 3.0),
        ("daily", 90, 0.5, 1.0),
        ("daily", 90, 0.5, 5.0),
        ("daily", 20, 2.0, 3.0),
        ("hourly", 20, 0.5, 1.0),
    ]
    for (cadence, run_up, creep, noise), power in product(cases, [1, 1.5]):
        interval, onset = INTERVAL_DAYS[cadence], 120 if cadence == "hourly" else 730
        found, held = [], []
        for seed in SEEDS:
            failure = onset + run_up
            days = np.arange(np.random.default_rng(seed).random() * interval, failure, interval)
            moved = failing_mm(days, onset, failure, creep, power)
            levels = replay(days * 86_400, moved + noise_mm(days, "white", noise, seed))
            rank = levels["level"].map(LEVELS.index).where(days > onset)
            firsts = [days[rank >= LEVELS.index(level)].min(initial=failure) for level in RAISED]
            found.append(failure - np.array(firsts[1:]))
            windows = levels[["failure_earliest", "failure_latest"]].dropna() / 86_400
            held += list((windows.iloc[:, 0] <= failure) & (failure <= windows.iloc[:, 1]))
        warning, alarm = np.array(found).T
        yield {
            "readings": cadence,
            "run-up (days)": run_up,
            "creep (mm/day)": creep,
            "noise (mm)": noise,
            "power": power,
            "warning": f"{np.median(warning):.1f} ({warning.min():.1f})",
            "alarm": f"{np.median(alarm):.1f} ({alarm.min():.1f})",
            "alarmed": f"{(alarm > 0).sum()}/{len(alarm)}",
            "windows holding the failure": f"{np.mean(held):.0%}" if held else "none given",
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
    for table in real, chambon, kabasan, leads, false_alarms, speed:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            show(table.__doc__, table())
