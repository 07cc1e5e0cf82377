"""Signs that readings which can be used may still be wrong.

Each function adds the column that shows its sign to the rows, null where the sign does not apply,
and gives the expectation that bounds it.
"""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pandas as pd

from slopecast.models.arrays import Dates, Flags, Floats
from slopecast.models.findings import Finding
from slopecast.models.record.drivers import RAINFALL
from slopecast.models.record.periods import DAY, STOPPED_AFTER_INTERVALS, usual_interval_days
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT

from .expectations import Expectation, between, never
from .faults import ABSENT, FAULTS, State
from .rows import Rows

_GAP_INTERVALS = 1.75  # One survey left out, with slack for months of unequal length.
_SHORTEST_GAP_DAYS = 1.0
_RUN_READINGS, _RUN_DAYS = 10, 5
_RECENT_READINGS = 25
_CLEAR_MOVEMENT_MM = 50.0
_SUMMER_TIME_MIN = 60


def unstated_zone(rows: Rows) -> Iterator[Finding]:
    """Without `timezone`, times that carry an offset are taken as written, if they share it."""
    offsets = rows.table.get("offset_min")
    if rows.source.timezone or offsets is None or offsets.isna().all():
        return
    west, east = (
        rows.say("{cell}", rows.table.loc[row]) for row in (offsets.idxmin(), offsets.idxmax())
    )
    # The quantiles pass over a stray row.
    if np.ptp(offsets.quantile([0.02, 0.98], interpolation="nearest")) > _SUMMER_TIME_MIN:
        raise InputError(f"{west} and {east} are in different zones. Set `timezone`.")
    message = (
        f"{west}: times at UTC{offsets.min() / 60:+g} are taken for the site's own. Set "
        "`timezone`, so that days begin at the same moment in every table."
    )
    yield Finding(rows.source.quantity.section, "time zone", "warning", message)


def in_order(rows: Rows) -> Expectation:
    """Oldest or newest first are both in order. A row against its file's run may be misdated."""
    trusted = ~rows.having(*(state for state in FAULTS if state >= State.NAMELESS))
    table = rows.table if trusted.all() else rows.table[trusted]
    channels, stations, dates = (
        np.asarray(column)
        for column in (table["channel"], table["station"].array.codes, table["date"])
    )
    steps = np.sign(np.diff(table["row"].to_numpy())).astype(np.int8)
    steps *= (
        (channels[1:] == channels[:-1])
        & (stations[1:] == stations[:-1])
        & (dates[1:] != dates[:-1])
    )
    forward, back = (
        np.bincount(channels[1:][steps == way], minlength=len(rows.channels)) for way in (1, -1)
    )
    against = steps * np.where(forward >= back, 1, -1).astype(np.int8)[channels[1:]] < 0
    rows.table["out_of_order"] = rows.flags(table.index[1:][against])
    return Expectation(
        "rows are in the order of their dates",
        rows.table,
        *never("out_of_order", True),
        "order",
        "note",
        "{cell}: the rows around {date} are out of order, and were sorted. Check their dates.",
    )


def no_increment_lost(rows: Rows) -> Expectation:
    """An increment that is absent after a station's first is movement that no total will hold."""
    begun = pd.Series(rows.having(State.READ)).groupby(rows.table["station"]).cummax()
    rows.table["lost_increment"] = rows.flags(begun & rows.having(*ABSENT))
    return Expectation(
        "no increment is missing",
        rows.table,
        *never("lost_increment", True),
        "missing increment",
        "warning",
        "{cell} has no increment, so later totals lack its movement.",
    )


def stations_are_read(rows: Rows, counted: Flags) -> Expectation:
    """A misspelt name makes a station of one reading, and takes that reading from another."""
    counts = {
        station: counted[span].sum()
        for station, span in rows.by_station(np.ones_like(counted))
        if station
    }
    return Expectation(
        "every station has readings",
        pd.DataFrame(counts.items(), columns=["station", "readings"]),
        *between("readings", low=2 if max(counts.values(), default=0) > 3 else 1),
        "station",
        "warning",
        "{station} has too few readings ({readings}). Check its name.",
    )


def continuity(rows: Rows, counted: Flags) -> list[Expectation]:
    """Gaps, and runs of one value that may fill a gap, among the rows that are `counted`."""
    table, quantity = rows.table, rows.source.quantity
    dates, values = table["date"].to_numpy(), table["value"].to_numpy()
    gap_days, gap_intervals, runs = np.full((3, len(table)), np.nan, np.float32)
    for _, readings in rows.by_station(counted):
        days = np.diff(dates[readings], prepend=dates[readings[:1]]) / DAY
        if (long := days > _SHORTEST_GAP_DAYS).any():
            usual = np.append(np.nan, usual_interval_days(dates[readings])[:-1])
            gap_days[readings[long]] = days[long]
            gap_intervals[readings[long]] = days[long] / usual[long]
        for start, length in _suspect_runs(
            dates[readings], values[readings], quantity.column == RAINFALL
        ):
            runs[readings[start]] = length
    table["gap_days"], table["gap_intervals"], table["run_length"] = gap_days, gap_intervals, runs
    subject = "{station}" if quantity.column == DISPLACEMENT else quantity.column
    return [
        Expectation(
            "readings have no gaps",
            table,
            *between("gap_intervals", high=_GAP_INTERVALS),
            "gap",
            "warning",
            subject + " has a gap of {gap_days:.0f} days before {date} ({cell}).",
        ),
        Expectation(
            "no value fills a long run",
            table,
            *between("run_length", high=_RUN_READINGS - 1),
            "filled values",
            "warning",
            "{cell}: {run_length:.0f} readings in a row from {date} are all {value:.10g} {unit}. "
            "If that value fills a gap, list it under `missing`, as the file writes it.",
        ),
    ]


def is_fresh(rows: Rows, counted: Flags, clock: datetime) -> Expectation:
    """That a driver's newest value is not far behind `clock`, the newest displacement."""
    dates = rows.table["date"][counted]
    usual_days = usual_interval_days(dates[-_RECENT_READINGS - 1 :])[-1]
    rows.table["days_behind"] = (clock - dates[-1:]) / DAY
    return Expectation(
        "the newest value is recent",
        rows.table,
        *between("days_behind", high=STOPPED_AFTER_INTERVALS * max(float(usual_days), 1.0)),
        "freshness",
        "warning",
        "The newest value is of {date} ({cell}), {days_behind:.0f} days behind the displacement "
        "record. Bring it up to date.",
    )


def moves_downslope(rows: Rows, unoriented: Flags) -> Expectation:
    """That, of the `unoriented` rows' stations, the one that has moved most counts forwards."""
    totals = rows.table[DISPLACEMENT].to_numpy()
    moved = [
        (station, np.median(totals[readings[-3:]]) - np.median(totals[readings[:3]]))
        for station, readings in rows.by_station(unoriented)
    ]
    return Expectation(
        "movement counts positive",
        pd.DataFrame([max(moved, key=lambda pair: abs(pair[1]))], columns=["station", "moved_mm"]),
        *between("moved_mm", low=-_CLEAR_MOVEMENT_MM),
        "direction",
        "warning",
        "{station}, which has moved most, counts backwards: {moved_mm:.0f} mm. If movement down "
        'the slope counts negative, set `downslope = "negative"`; if not, `"positive"`.',
    )


def is_no_counter(rows: Rows) -> Expectation:
    """Real rain falls off as often as it picks up; a counter only climbs.

    It may rise five times for each fall, and ten times more. Over n steps of +1 or −1, that is a
    sum of (2n + 10) / 3.
    """
    rows.table["rise_or_fall"] = steps = np.sign(
        rows.table["value"][rows.having(State.READ)].diff()
    )
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return Expectation(
        "rain is not a running total",
        rows.table,
        "expect_column_sum_to_be_between",
        {"column": "rise_or_fall", "max_value": (2 * (rises + falls) + 10) / 3},
        "counter",
        "error",
        f"The rain rises {rises} times and falls {falls} times, as a counter does. If it is one, "
        'set `values = "totals"`; if not, `"increments"`.',
    )


def _suspect_runs(dates: Dates, values: Floats, is_rain: bool) -> Iterator[tuple[int, int]]:
    """The start and the length of each run of one value that lasts for days, unlike its record."""
    changed = np.append(True, values[1:] != values[:-1])
    starts = np.flatnonzero(changed)
    lengths = np.diff(starts, append=len(values))
    lasting = dates[starts + lengths - 1] - dates[starts] >= _RUN_DAYS * DAY
    for start, length in zip(starts[lasting], lengths[lasting], strict=True):
        # A coarse instrument on a quiet slope repeats itself all the time.
        lively = start > 3 and changed[max(start - _RECENT_READINGS, 0) : start].mean() >= 0.8
        if values[start] > 0 if is_rain else lively:
            yield start, length
