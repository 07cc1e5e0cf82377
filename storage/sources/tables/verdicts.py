"""Set aside the rows that cannot be readings, and account for each. No later row has a say."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.findings import Severity
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import AXES
from slopecast.storage.site.tables import DisplacementSource, RainfallSource, TableSource

from .codes import off_the_line
from .expectations import Expectation, when
from .faults import FAULTS, FIRST_YEAR, State
from .grids import cell_text
from .merging import Rows
from .stations import station_spans

_HEAVY_RAIN_MM = 500.0
_FEW_ROWS = 3
_FIRST_POSITIONS = 5


def mark_misdated(rows: Rows, latest: datetime) -> tuple[Rows, datetime]:
    """Rows after `latest` or before 1900, of which the empty are dropped; and the newest time."""
    dates, states = rows.table["date"], rows.table["state"]
    if "whole_month" in rows.table:
        month_starts = dates.to_numpy().astype("datetime64[M]").astype(dates.dtype)
        dates = dates.mask(rows.table["whole_month"].eq(True), month_starts)
    future, early = dates > latest, dates < datetime(FIRST_YEAR, 1, 1)
    has_value = ~states.isin([State.BLANK, State.MISSING])
    rows.mark(future & (states < State.UNDATED), State.FUTURE)
    rows.mark(early & (states < State.UNDATED), State.TOO_EARLY)
    newest = min(dates.max(), datetime.max) if len(dates) else datetime.min
    return rows.keep(has_value | ~(future | early)), newest


def mark_excluded(rows: Rows, source: DisplacementSource) -> None:
    """An excluded reading may be as wrong as it likes."""
    table = rows.table
    for exclusion in source.exclusions:
        names = table["station"].array.categories
        own = (
            names[names.str.casefold() == exclusion.station.casefold()]
            if exclusion.station
            else names
        )
        excluded = table["station"].isin(own) & table["date"].between(*exclusion.span)
        rows.mark(excluded & ~table["state"].isin([State.BLANK, State.MISSING]), State.EXCLUDED)


def mark_codes(rows: Rows, source: TableSource) -> None:
    """A value that looks like an over-range code is a reading if it continues the line."""
    table = rows.table
    states, dates = table["state"].to_numpy(), table["date"].to_numpy()
    readings = states == State.CODE
    if isinstance(source, RainfallSource) and source.holds_amounts:
        # Rain keeps to no line, but 999.9 tenths of a millimetre can fall.
        readings &= table["value"].between(0, _HEAVY_RAIN_MM).to_numpy()
    else:
        for station, span in station_spans(table):
            if readings[span].any():
                for values in _axes(table, station, source):
                    own = span.start + np.flatnonzero(
                        np.isin(states[span], [State.READ, State.CODE]) & ~np.isnan(values[span])
                    )
                    readings[own] &= ~off_the_line(
                        dates[own], values[own], states[own] == State.CODE
                    )
    rows.mark(readings, State.READ)


def mark_too_far(rows: Rows, source: DisplacementSource) -> None:
    """Movement beyond any that was ever recorded. Coordinates count from where a station began."""
    read = (rows.table["state"] == State.READ).to_numpy()
    far = np.zeros(len(read), bool)
    for station, span in station_spans(rows.table):
        for values in _axes(rows.table, station, source):
            first = values[span][read[span] & ~np.isnan(values[span])][:_FIRST_POSITIONS]
            start = (
                np.sort(first)[len(first) // 2]
                if source.values == "positions" and len(first)
                else 0
            )
            far[span] |= np.abs(values[span] - start) > source.quantity.limits[1]
    rows.mark(read & far, State.OUT_OF_RANGE)


def account_for(rows: Rows, source: TableSource) -> list[Expectation]:
    """An expectation for each kind of fault. Where they put the whole table in doubt, a refusal."""
    states = rows.table["state"].to_numpy()
    marked: Severity = "note" if source.missing else "warning"
    missing = _say(rows, source, "`{text}` means no reading.")
    expectations = {
        state: rows.expect(
            f"no row is set aside: {name}",
            "set aside",
            "warning",
            states == state,
            _say(rows, source, f"{message} The row is set aside."),
        )
        for state, (name, message) in FAULTS.items()
    }
    # A sensor that is out of range says nothing against the way that the table is read.
    bad = (states > State.CODE) & (states < State.EXCLUDED)
    if _in_doubt(rows.table["station"].array.codes, states == State.READ, bad):
        commonest = State(int(np.bincount(states[bad]).argmax()))
        example = _say(rows, source, FAULTS[commonest][1])
        raise InputError(
            f"{example(rows.table.iloc[int(np.argmax(states == commonest))])} {bad.sum():,} of "
            f"{(bad | (states == State.READ)).sum():,} rows cannot be used, so the whole table is "
            "in doubt."
        )
    return [
        *expectations.values(),
        rows.expect(
            "no value is marked as missing",
            "missing value",
            marked,
            states == State.MISSING,
            missing,
        ),
    ]


def _in_doubt(stations: np.ndarray, good: np.ndarray, bad: np.ndarray) -> bool:
    """Whether most rows are bad at every station. A misspelt name's few rows vouch for nothing."""
    if bad.sum() <= _FEW_ROWS:
        return bool(bad.any() and not good.any())
    goods, bads = (
        np.bincount(stations[rows], minlength=stations.max() + 1) for rows in (good, bad)
    )
    return not (goods >= np.maximum(bads, _FEW_ROWS)).any()


def _axes(table: pd.DataFrame, station: str, source: TableSource) -> list[np.ndarray]:
    """The columns that hold what the station's cells gave."""
    apart = isinstance(source, DisplacementSource) and source.has_components(station)
    return [table[name].to_numpy() for name in (AXES if apart else ["value"]) if name in table]


def _say(rows: Rows, source: TableSource, message: str) -> Callable[[Any], str]:
    pieces, quantity = rows.pieces, source.quantity

    def say(row: Any) -> str:
        piece = pieces[row.piece]
        odd = (each for each in piece.odd_cells if row.row in each[1].index)
        column, cells = next(odd, (piece.column, {row.row: ""}))
        text = message.format(
            text=cell_text(cells[row.row])[:60],
            value=row.value,
            date=when(row.date),
            unit=quantity.unit,
            quantity=quantity.section.replace("_", " "),
        )
        return f"{piece.place.address(row.row, column)}: {text.replace('``', 'a blank')}"

    return say
