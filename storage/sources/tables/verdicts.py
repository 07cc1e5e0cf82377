"""Set aside the rows that cannot be readings, before any of them enters a sum."""

from datetime import datetime

import numpy as np

from slopecast.models.arrays import Dates, Flags, Floats
from slopecast.models.record.screening import AXES
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource, RainfallSource

from .faults import ABSENT, FAULTS, FIRST_YEAR, SET_ASIDE, State
from .rows import Rows

_RECENT_READINGS = 10
_STEPS_ALLOWED = 5.0  # In a run-up, one step can be several times the last.
_LEAST_SLACK = 0.005  # Of the value, for a coarse instrument that has stood still.
_HEAVY_RAIN_MM = 500.0
_FEW_ROWS = 3
_FIRST_POSITIONS = 5


def mark_misdated(rows: Rows, latest: datetime) -> datetime:
    """Mark the rows after `latest` or before 1900, and give the newest time of any row."""
    dates = rows.table["date"]
    if "whole_month" in rows.table:
        month_starts = dates.to_numpy().astype("datetime64[M]").astype(dates.dtype)
        dates = dates.mask(rows.table["whole_month"].eq(True), month_starts)
    absent, dated = rows.having(*ABSENT), ~rows.having(State.UNDATED, State.CUT_OFF)
    wrong = {State.FUTURE: dates > latest, State.TOO_EARLY: dates < datetime(FIRST_YEAR, 1, 1)}
    for state, misdated in wrong.items():
        rows.mark(misdated & dated, state)
        rows.mark(misdated & absent, State.DROPPED)
    return min(dates.max(), datetime.max) if len(dates) else datetime.min


def mark_excluded(rows: Rows, source: DisplacementSource) -> None:
    """Mark the rows that `exclusions` lists, whatever else is wrong with them."""
    for exclusion in source.exclusions:
        stations = rows.table["station"]
        named = [name for name in stations.array.categories if exclusion.concerns(name)]
        listed = stations.isin(named) & rows.table["date"].between(*exclusion.span)
        rows.mark(listed & rows.having(State.READ, *SET_ASIDE), State.EXCLUDED)


def accept_true_codes(rows: Rows) -> None:
    """Take a value that looks like an over-range code for a reading if it continues the line."""
    coded, dates = rows.having(State.CODE), rows.table["date"].to_numpy()
    accepted = coded.copy()
    if isinstance(rows.source, RainfallSource) and rows.source.holds_amounts:
        # Rain keeps to no line, but 999.9 tenths of a millimetre can fall.
        accepted &= rows.table["value"].between(0, _HEAVY_RAIN_MM).to_numpy()
    elif coded.any():
        for station, positions in rows.by_station(coded | rows.having(State.READ)):
            for values in _measured(rows, station):
                given = positions[~np.isnan(values[positions])]
                accepted[given] &= ~_off_the_line(dates[given], values[given], coded[given])
    rows.mark(accepted, State.READ)


def mark_too_far(rows: Rows, source: DisplacementSource) -> None:
    """Mark movement beyond any ever recorded. Coordinates count from where a station began."""
    for station, positions in rows.by_station(rows.having(State.READ)):
        for values in _measured(rows, station):
            given = positions[~np.isnan(values[positions])]
            first = np.sort(values[given[:_FIRST_POSITIONS]])
            start = first[len(first) // 2] if source.values == "positions" and len(first) else 0
            if len(far := given[np.abs(values[given] - start) > source.quantity.limits[1]]):
                rows.mark(far, State.OUT_OF_RANGE)


def refuse_if_mostly_bad(rows: Rows) -> None:
    """Refuse a table whose rows are mostly bad at every station, since it is being misread."""
    # A sensor that is over its range says nothing against the way that the table is read.
    good, bad = rows.having(State.READ), rows.having(*FAULTS.keys() - {State.CODE})
    if not bad.any() or (good.any() and bad.sum() <= _FEW_ROWS):
        return
    stations = rows.table["station"]
    good_counts, bad_counts = (stations[which].value_counts(sort=False) for which in (good, bad))
    # The few rows of a misspelt name vouch for nothing.
    if not (good_counts >= bad_counts.clip(lower=_FEW_ROWS)).any():
        commonest = State(int(rows.table["state"][bad].mode()[0]))
        example = rows.table.iloc[rows.having(commonest).argmax()]
        raise InputError(
            f"{rows.say(FAULTS[commonest][1], example)} {bad.sum():,} of {(good | bad).sum():,} "
            "rows cannot be used, so the whole table is in doubt."
        )


def _measured(rows: Rows, station: str) -> list[Floats]:
    """The columns that hold what the station's cells gave."""
    apart = isinstance(rows.source, DisplacementSource) and rows.source.has_components(station)
    names = rows.table.columns.intersection(AXES if apart else ["value"])
    return [rows.table[name].to_numpy() for name in names]


def _off_the_line(dates: Dates, values: Floats, coded: Flags) -> Flags:
    """Which of one station's `coded` values do not continue the line of its earlier readings.

    A code that is repeated keeps the verdict on its first row.
    """
    rejected = coded.copy()
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    stops = np.append(starts[1:], len(values))
    recent: list[int] = []
    seen = 0
    for start, stop in zip(starts[coded[starts]], stops[coded[starts]], strict=True):
        recent = [*recent, *range(seen, start)[-_RECENT_READINGS:]][-_RECENT_READINGS:]
        rows = [*recent, start]
        continues = len(recent) > 1 and _continues(dates[rows], values[rows])
        rejected[start:stop] = not continues
        seen = start if continues else stop
    return rejected


def _continues(dates: Dates, values: Floats) -> bool:
    """Whether the last step is one that the steps before it lead to, give or take their noise."""
    steps, jump = np.diff(values[:-1]), values[-1] - values[-2]
    intervals = np.diff(dates)
    stretch = max(intervals[-1] / intervals[-2], 1.0)
    # One step alone, such as the return from a dropout, sets no pace.
    latest = steps[-1] if np.ptp(np.sign(steps[-2:])) == 0 else 0.0
    reach = _STEPS_ALLOWED * stretch * np.array([0.0, np.median(steps), latest])
    noise = np.quantile(np.abs(steps - np.median(steps)), 0.5, method="lower")
    slack = 2 * _STEPS_ALLOWED * noise + _LEAST_SLACK * abs(values[-1])
    return bool(reach.min() - slack <= jump <= reach.max() + slack)
