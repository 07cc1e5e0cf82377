"""Expectations of a merged table: its dates, ranges, gaps, freshness and filled-in values."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.findings import Finding
from slopecast.models.record.periods import DAY, STOPPED_AFTER_INTERVALS, usual_interval_days
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT
from slopecast.storage.site.tables import RainfallSource, TableSource

from .expectations import Expectation, Remark, when
from .faults import State
from .merging import Rows
from .stations import station_spans

_GAP_INTERVALS = 1.75  # One survey left out, with slack for months of unequal length.
_SHORTEST_GAP_DAYS = 1.0
_RUN_READINGS, _RUN_DAYS = 10, 5
_RECENT_READINGS = 25
_CLEAR_MOVEMENT_MM = 50.0


def unstated_zone(rows: Rows, source: TableSource) -> list[Finding]:
    """Without `timezone`, times that carry an offset are taken as written, if they share it."""
    offsets = rows.table.get("offset_min")
    if source.timezone or offsets is None or offsets.isna().all():
        return []
    first, second = (rows.address(rows.table.loc[i]) for i in (offsets.idxmin(), offsets.idxmax()))
    # More than summer time explains, in more than a stray row.
    if np.ptp(offsets.quantile([0.02, 0.98], interpolation="nearest")) > 60:
        raise InputError(f"{first} and {second} are in different zones. Set `timezone`.")
    message = (
        f"{first}: times at UTC{offsets.min() / 60:+g} are taken for the site's own. Set "
        "`timezone`, so that days begin at the same moment in every table."
    )
    return [Finding(source.quantity.section, "time zone", "warning", message)]


def stations_are_read(stations: pd.Series, read: pd.Series) -> Expectation:
    """A misspelt name makes a station of one reading, and takes that reading from another."""
    counts = read.groupby(stations, observed=True).sum().drop("", errors="ignore")

    def remark(position: int) -> Remark:
        name, count = counts.index[position], counts.iloc[position]
        return (
            f"{name} has {'one reading' if count else 'no readings'}. Check its name.",
            name,
            None,
        )

    least = 2 if counts.max() > 3 else 1
    return Expectation(
        "every station has readings",
        "station",
        "warning",
        counts.to_numpy(),
        remark,
        (least, np.inf),
    )


def no_increment_lost(rows: Rows, read: pd.Series) -> Expectation:
    address = rows.address
    begun = read.groupby(rows.table["station"], observed=True).cummax()
    return rows.expect(
        "no increment is missing",
        "missing increment",
        "warning",
        begun & rows.table["state"].isin([State.BLANK, State.MISSING]),
        lambda row: f"{address(row)} has no increment, so later totals lack its movement.",
    )


def continuity(rows: Rows, source: TableSource, clock: datetime | None) -> list[Expectation]:
    """Gaps, filled-in runs and freshness, of the rows that count as readings."""
    address = rows.address
    dates, values = rows.table["date"].to_numpy(), rows.table["value"].to_numpy()
    gaps, runs = np.zeros(len(dates), np.float32), np.zeros(len(dates), np.int32)
    for _, span in station_spans(rows.table):
        gaps[span] = _gap_days(dates[span])
        runs[span] = _filled_runs(dates[span], values[span], isinstance(source, RainfallSource))

    def gap(row: Any) -> str:
        return (
            f"{row.station or source.quantity.column} has a gap of {row.measure:.0f} days before "
            f"{when(row.date)} ({address(row)})."
        )

    def run(row: Any) -> str:
        return (
            f"{address(row)}: {row.measure} readings in a row from {when(row.date)} are "
            f"all {row.value:.10g} {source.quantity.unit}. If that value fills a gap, list it "
            "under `missing`, as the file writes it."
        )

    expectations = [
        rows.expect("readings have no gaps", "gap", "warning", gaps, gap),
        rows.expect("no value fills a long run", "filled values", "warning", runs, run),
    ]
    if clock is not None and len(dates) > 1:
        expectations.append(_fresh(rows, clock))
    return expectations


def moves_downslope(table: pd.DataFrame) -> Expectation:
    """Warn where the chief movement among stations without a given direction counts negative."""
    values = table[DISPLACEMENT].to_numpy()
    moved = {
        station: float(np.median(values[span][-3:]) - np.median(values[span][:3]))
        for station, span in station_spans(table)
    }
    station = max(moved, key=lambda name: abs(moved[name]))
    message = (
        f"{station}, which has moved most, counts backwards: {moved[station]:.0f} mm. If movement "
        'down the slope counts negative, set `downslope = "negative"`; if not, `"positive"`.'
    )
    return Expectation(
        "movement counts positive",
        "direction",
        "warning",
        np.array([moved[station]]),
        lambda _: (message, station, None),
        (-_CLEAR_MOVEMENT_MM, np.inf),
    )


def is_no_counter(rain: pd.Series) -> Expectation:
    """Real rain falls off as often as it picks up; a counter only climbs."""
    steps = rain.dropna().diff()
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    message = (
        f"The rain rises {rises} times and falls {falls} times, as a counter does. If it is one, "
        'set `values = "totals"`; if not, `"increments"`.'
    )
    measure = np.array([rises / (falls + 2)])
    return Expectation(
        "rain is not a running total",
        "counter",
        "error",
        measure,
        lambda _: (message, None, None),
        (0, 5),
    )


def _gap_days(dates: np.ndarray) -> np.ndarray:
    """The time since the reading before, where that is a gap, and else 0."""
    days = np.diff(dates, prepend=dates[:1]) / DAY
    if not (days > _SHORTEST_GAP_DAYS).any():
        return np.zeros(len(dates))
    usual = np.append(np.nan, usual_interval_days(dates)[:-1])
    return np.where(days > np.maximum(_GAP_INTERVALS * usual, _SHORTEST_GAP_DAYS), days, 0.0)


def _filled_runs(dates: np.ndarray, values: np.ndarray, is_rain: bool) -> np.ndarray:
    """At the start of each suspect run of one value, its length."""
    changed = np.append(True, values[1:] != values[:-1])
    starts = np.flatnonzero(changed)
    lengths = np.diff(starts, append=len(values))
    long = (lengths >= _RUN_READINGS) & (
        dates[starts + lengths - 1] - dates[starts] >= _RUN_DAYS * DAY
    )
    runs = np.zeros(len(values), np.int32)
    for start, length in zip(starts[long], lengths[long], strict=True):
        # A coarse instrument on a quiet slope repeats itself all the time.
        lively = start > 3 and changed[max(start - _RECENT_READINGS, 0) : start].mean() >= 0.8
        if values[start] > 0 if is_rain else lively:
            runs[start] = length
    return runs


def _fresh(rows: Rows, clock: datetime) -> Expectation:
    dates = rows.table["date"].to_numpy()
    usual_days = usual_interval_days(dates[-_RECENT_READINGS - 1 :])[-1]
    newest = Rows(rows.table.tail(1), rows.pieces)
    return newest.expect(
        "the newest value is recent",
        "freshness",
        "warning",
        (np.datetime64(clock) - dates[-1:]) / DAY,
        lambda row: (
            f"The newest value is of {when(row.date)} ({newest.address(row)}), "
            f"{row.measure:.0f} days behind the displacement record. Bring it up to date."
        ),
        (-np.inf, STOPPED_AFTER_INTERVALS * max(float(usual_days), 1.0)),
    )
