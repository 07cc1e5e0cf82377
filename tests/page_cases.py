"""Stores for the tests of pages, filled as a refresh fills them but with no flow."""

import re
from datetime import UTC, datetime
from html import unescape

import pandas as pd
from alert_cases import creep, forecasts_of, series

from slopecast.models.alerts.decisions import Acknowledgement
from slopecast.models.alerts.levels import Limits
from slopecast.models.alerts.outlook import enrich
from slopecast.models.alerts.table import alerts_table
from slopecast.models.record.screening import record_clock, screen
from slopecast.storage.store.store import Failure, Store

HOSTILE = '</title><img src=//x.invalid/a onerror="console.error(1)">$\\frac$ {{7*7}} [a](b)|'
CHINESE = "白水河监测点"
# Two years of monthly surveys end on 2021-12-31, and a surge is read on the next four days.
NOW = datetime(2022, 1, 4, 12, tzinfo=UTC)
SURGE_MM = 20, 65, 165, 405


def calm(station="A"):
    return series(creep(24), station)


def surging(station="A", moved_mm=SURGE_MM):
    before = calm(station)
    days = pd.date_range("2022-01-01", periods=len(moved_mm), unit="us")
    mm = before["displacement_mm"].iloc[-1] + pd.Series(moved_mm)
    return pd.concat(
        [before, pd.DataFrame({"date": days, "station": station, "displacement_mm": mm})]
    )


def levels_of(*stations, step="month", **limits):
    """What is published ahead of a forecast."""
    readings = screen(pd.concat(stations, ignore_index=True))[0]
    clock = pd.Timestamp(record_clock(readings))
    alerts = alerts_table(readings, step, clock, lambda _: Limits(**limits))
    return {"readings": readings, "alerts": alerts}


def refresh_of(*stations, **forecast):
    """The same with a forecast of 10 mm a month, from the last closed month."""
    tables = levels_of(*stations)
    alerts = tables["alerts"]
    closed = alerts[alerts["date"] <= alerts["reading_time"].max()]
    aligned = closed[["date", "station", "displacement_mm"]]
    observed = aligned.rename(columns={"displacement_mm": "observed_mm"})
    issued = forecasts_of(closed, **forecast).merge(observed, how="left")
    naive = issued.assign(model="no_change", displacement_mm=issued["origin_mm"])
    latest = issued[issued["origin"] == issued["origin"].max()]
    return tables | {
        "alerts": enrich(alerts, issued, "month"),
        "aligned": aligned,
        "backtest": pd.concat([issued, naive], ignore_index=True),
        "forecast": latest.drop(columns=["observed_mm", "origin_mm"]),
    }


def publish(store, tables, finished=True, drawn=False):
    """These tables lack columns that no page reads, so the manifest is written unchecked."""
    outputs = {name: store.put(value) for name, value in tables.items()}
    if drawn:
        from slopecast.tasks.reports.bulletin.draw import draw_bulletin

        outputs["bulletin"] = draw_bulletin(store, "month", outputs)
    manifest = store.manifest()
    manifest.published |= outputs
    if finished:
        manifest.refreshes, manifest.failure = [outputs], None
    name = f"replays/{store.as_of}.json" if store.as_of else "manifest.json"
    store.write(name, manifest.model_dump_json().encode())
    return store


def site_in(root, name, tables=None, **options):
    store = Store(f"{root}/{name}")
    return publish(store, tables, **options) if tables else store


def fail(store, reason="displacement.csv has no column `date`."):
    with store.editing() as manifest:
        manifest.failure = Failure(failed_at=NOW, reason=reason)
    return store


def acknowledge(store, station="A", stand_down=False, by="the duty engineer", note="Road closed."):
    row = store.table("alerts").query("station == @station").iloc[-1]
    read = row["reading_time"].to_pydatetime(), row["displacement_mm"]
    store.acknowledge(Acknowledgement(station, row["level"], by, note, NOW, stand_down, *read))
    return store


def text_of(page):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


def first_screen(page):
    return text_of(page.partition('class="station"')[0])


def badges(page):
    return re.findall(r'class="badge (\w+)"', page)
