"""The tables of docs/accuracy.md: `issued` against general-purpose forecasters and naive rules.

    python benchmarks/accuracy.py [real] [simulated]

slopecast runs through its command line with default settings. The peers run in an environment of
their own, on the same cases. Both keep their forecasts in benchmarks/.cache.
"""

import os
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from accuracy_peers import CACHE, PEERS, peer_forecasts
from harness import COMMAND, real_site, show, timed

from slopecast.models.evaluation.scoring import backtest_table, error_scores
from slopecast.models.forecasters.registry import ISSUED, NAIVE_RULES
from slopecast.models.record.alignment import align
from slopecast.models.record.record import Record
from slopecast.models.simulation.kinds import KINDS
from slopecast.storage.site import open_site
from slopecast.storage.site.file import Site
from slopecast.storage.sources.files import fetch
from slopecast.storage.sources.tables.read import read_driver
from slopecast.storage.store.store import Store
from slopecast.tasks.pipeline import train_and_forecast

FIRST_ORIGINS = {
    "baishuihe": "2009-12-31",
    "bazimen": "2009-12-31",
    "cleveland_corral": "2009-10-04",
    "qili": "2016-10-02",
}
HORIZONS = [1, 3, 6]
RIVALS = [*PEERS, "no_change", "last_increment"]
FAST_QUANTILE = 0.8
SEEDS = range(3)


def cases_of(name: str) -> pd.DataFrame:
    """Every model's rows whose origin and target both have a reading."""
    folder = real_site(name)
    timed(COMMAND, "prepare", folder)
    timed(COMMAND, "backtest", folder)
    site, store = open_site(folder)
    readings, ours = store.table("readings"), store.table("backtest")
    drivers = {
        source.quantity.column: read_driver(fetch(source.path), source).table
        for source in site.drivers.values()
    }
    record = align(readings, drivers, site.step, readings["date"].max())
    origins = range(np.searchsorted(record.dates, np.datetime64(FIRST_ORIGINS[name])), len(record))
    peers = peer_forecasts(record, origins, site.horizon)
    theirs = backtest_table(record, peers | {"no_change": peers[PEERS[0]]})
    rows = pd.concat([ours, theirs[theirs["model"] != "no_change"].drop(columns="origin_mm")])
    return scored(rows.drop(columns="origin_mm"), record, origins.start).assign(site=name)


def scored(rows: pd.DataFrame, record: Record, first_origin: int) -> pd.DataFrame:
    history = record.at(-1)
    read = pd.DataFrame(history.displacement_mm, history.dates.astype("M8[us]"), history.stations)
    starts = read[first_origin:].stack().dropna().rename_axis(["origin", "station"])
    rows = rows.join(starts.rename("start_mm"), on=["origin", "station"], how="inner")
    rows = rows[rows["horizon"].isin(HORIZONS)].dropna(subset="observed_mm")
    observed = rows["observed_mm"]
    rows = rows.assign(moved=observed - rows["start_mm"])
    for level in 80, 95:
        low, high = rows[f"lower_{level}_mm"], rows[f"upper_{level}_mm"]
        missed = (low - observed).clip(lower=0) + (observed - high).clip(lower=0)
        rows[f"{level}% coverage"] = (missed == 0).where(missed.notna()).astype(float) * 100
        rows[f"{level}% interval score"] = high - low + 2 / (1 - level / 100) * missed
    return rows.reset_index(drop=True)


def scores(cases: pd.DataFrame, *by: str) -> pd.DataFrame:
    keys = [cases[name] for name in by]
    return error_scores(cases["observed_mm"], cases["displacement_mm"], keys).sort_index()


def ratio(cases: pd.DataFrame, rivals: list[str]) -> float:
    """`issued`'s RMSE over the best rival's, as a geometric mean over the horizons."""
    table = scores(cases, "horizon", "model")["rmse_mm"].unstack()
    return float(np.exp(np.log(table[ISSUED] / table[rivals].min(axis=1)).mean()))


def against_the_best(cases: pd.DataFrame) -> Iterator[dict[str, object]]:
    for (site, horizon), group in cases.groupby(["site", "horizon"]):
        errors = scores(group, "model")
        squared, absolute = errors["rmse_mm"], errors["mae_mm"]
        fast = group[group["moved"] > group["moved"].quantile(FAST_QUANTILE)]
        in_fast = scores(fast, "model")["rmse_mm"]
        yield {
            "site": site,
            "horizon": horizon,
            "cases": errors["cases"][ISSUED],
            "best peer by RMSE": squared[RIVALS].idxmin(),
            **{
                title: f"{values[ISSUED]:.3g} / {values[RIVALS].min():.3g}"
                for title, values in [("RMSE", squared), ("MAE", absolute), ("fast RMSE", in_fast)]
            },
        }


def real() -> None:
    os.environ["SLOPECAST_STORE"] = str(CACHE / "store")
    cases = pd.concat(map(cases_of, FIRST_ORIGINS), ignore_index=True)
    issued, covered = cases[cases["model"] == ISSUED], ["80% coverage", "95% coverage"]
    rows = [
        {"site": site, "ratio": ratio(group, RIVALS)}
        | issued.loc[issued["site"] == site, covered].mean().to_dict()
        for site, group in cases.groupby("site")
    ]
    show("The headline", [*rows, {"site": "all"} | issued[covered].mean().to_dict()])
    show("Errors in mm: issued / the best peer by that measure", against_the_best(cases))
    first = cases[(cases["horizon"] == 1) & cases["model"].isin([ISSUED, *PEERS])]
    measures = [*covered, "80% interval score", "95% interval score"]
    intervals = first.groupby(["site", "model"])[measures].mean()
    show("Intervals at horizon 1", intervals.reset_index(), digits=1)
    every = scores(cases, "model", "site", "horizon")["rmse_mm"].unstack(["site", "horizon"])
    every.columns = [f"{site} {horizon}" for site, horizon in every.columns]
    show("Every model's RMSE in mm", every.reset_index())


def default_backtest(record: Record) -> pd.DataFrame:
    site = Site.model_validate({"name": "simulated", "displacement": {"path": ""}})
    store = Store(str(CACHE / "simulated"))
    issued, _ = train_and_forecast(store, site, record, site.training.members)
    return store.get(issued.every_origin)


def simulated() -> None:
    rows = []
    for kind in KINDS:
        records = [KINDS[kind].simulate(seed).record() for seed in SEEDS]
        runs = [scored(default_backtest(record), record, len(record) // 2) for record in records]
        ratios, cases = [ratio(run, list(NAIVE_RULES)) for run in runs], pd.concat(runs)
        coverage = cases[cases["model"] == ISSUED].filter(like="coverage").mean().round()
        rows.append({"slope": kind, "ratio": np.mean(ratios), "worst": max(ratios), **coverage})
    show("Synthetic slopes, against the best naive rule over each record's second half", rows)


if __name__ == "__main__":
    for part in real, simulated:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
