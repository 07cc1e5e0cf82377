"""Merge the rows of a source's files into one row for each station and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from slopecast.models.findings import Severity
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource, TableSource

from .expectations import Expectation, Remark, when
from .grids import cell_text
from .numbers import State
from .rows import Piece

_FAULTS = {
    State.UNDATED: (
        "every reading has a date",
        "date",
        "`{text}` is not a date. Correct it, or set `date_format`.",
    ),
    State.OVERLONG: (
        "no row has more cells than the header",
        "columns",
        "the row has more cells than the header. Put numbers that hold a comma in quotes.",
    ),
    State.NAMELESS: ("every reading has a station", "station", "the station is blank. Name it."),
    State.UNREADABLE: (
        "every value is a number",
        "unreadable cell",
        "`{text}` is not a number. Correct it, or list it under `missing`.",
    ),
    State.MISSING: ("no value is marked as missing", "missing value", "`{text}` means no reading."),
}


@dataclass(frozen=True)
class Rows:
    """The columns of `Piece.rows` and `piece`, ordered by station, date and place in the files."""

    table: pd.DataFrame
    pieces: list[Piece]

    def keep(self, wanted: Any) -> "Rows":
        return self if wanted.all() else replace(self, table=self.table[wanted])

    @property
    def address(self) -> Callable[[Any], str]:
        """Names a row's cell. It can be kept without keeping the table."""
        pieces = self.pieces
        return lambda row: pieces[row.piece].place.address(row.row, pieces[row.piece].column)

    def expect(
        self,
        name: str,
        check: str,
        severity: Severity,
        measures: Any,
        say: Callable[[Any], str],
        bounds: tuple[float, float] = (0, 0),
    ) -> Expectation:
        """An expectation with a measure for each row. It keeps only the rows that fail."""
        measures = np.asarray(measures)
        measures = measures.view(np.int8) if measures.dtype == bool else measures
        positions = np.flatnonzero((measures < bounds[0]) | (measures > bounds[1]))
        failed = self.table.take(positions)

        def remark(position: int) -> Remark:
            row = failed.iloc[int(np.searchsorted(positions, position))].copy()
            row["measure"] = measures[position]
            return say(row), row.station or None, row.date

        return Expectation(name, check, severity, measures, remark, bounds)


def gather(pieces: list[Piece], source: TableSource, until: datetime | None) -> Rows:
    """Join the pieces, and empty them. Rows from `until` on are left out."""
    stations = _stations(union_categoricals([each.rows.pop("station") for each in pieces]), source)
    numbers = np.repeat(np.arange(len(pieces), dtype=np.int32), [len(p.rows) for p in pieces])
    table = pd.concat([each.rows for each in pieces], ignore_index=True)
    table = table.assign(station=stations, piece=numbers)
    del numbers
    for piece in pieces:
        piece.rows = pd.DataFrame()
    wanted = stations.codes >= 0
    if until:
        wanted &= (table["date"] < until).to_numpy()
    order = np.lexsort((table["date"].to_numpy().view(np.int64), stations.codes))
    order = order[wanted[order]]
    # Column by column, so that the table is never held twice.
    ordered = {name: table.pop(name).array.take(order) for name in list(table.columns)}
    return Rows(pd.DataFrame(ordered, copy=False), pieces)


def merge(rows: Rows, source: TableSource) -> tuple[Rows, list[Expectation]]:
    """One row for each station and time. A faulty value becomes NaN, and fails an expectation."""
    fault: Severity = "error" if isinstance(source, DisplacementSource) else "warning"
    expectations = [_in_order(rows)]
    rows, corrections = _correct(rows)
    states = rows.table["state"].to_numpy()
    for state, (name, check, message) in _FAULTS.items():
        if state == State.NAMELESS and not isinstance(source, DisplacementSource):
            continue
        severity = fault if state != State.MISSING else "note" if source.missing else "warning"
        expectations.append(
            rows.expect(name, check, severity, states == state, _say(rows, message))
        )
    rows, repeats = _drop_repeats(rows.keep(states < State.NAMELESS), source, fault)
    return _fold_clock_change(rows, source), [*expectations, corrections, *repeats]


def _stations(names: pd.Categorical, source: TableSource) -> pd.Categorical:
    """One spelling for names that differ in case, and NaN for stations that are not wanted."""
    listed = getattr(source, "stations", None)
    wanted = [source.station] if source.station else list(listed or [])
    seen = names.categories[pd.unique(names.codes)]
    spelling = {name.casefold(): name for name in [*seen[::-1], *wanted]}
    if absent := [name for name in wanted if name.casefold() not in seen.str.casefold()]:
        raise InputError(
            f"[{source.quantity.section}] names {', '.join(absent)}, but the table's stations are "
            f"{', '.join(seen[:30])}. Correct the name."
        )
    renamed = [spelling.get(name.casefold(), name) for name in names.categories]
    if not isinstance(source, DisplacementSource):
        renamed = ["" if not wanted or name in wanted else None for name in renamed]
    elif wanted:
        renamed = [name if name in wanted or not name else None for name in renamed]
    return pd.Categorical(pd.array(renamed, dtype="str")).take(names.codes)


def _say(rows: Rows, message: str) -> Callable[[Any], str]:
    pieces = rows.pieces

    def say(row: Any) -> str:
        piece = pieces[row.piece]
        column, cells = next(each for each in piece.odd_cells if row.row in each[1].index)
        text = message.format(text=cell_text(cells[row.row])[:60]).replace("``", "a blank")
        return f"{piece.place.address(row.row, column)}: {text}"

    return say


def _same_as_next(table: pd.DataFrame) -> np.ndarray:
    dates, stations = table["date"].to_numpy(), table["station"].array.codes
    return np.append((dates[1:] == dates[:-1]) & (stations[1:] == stations[:-1]), False)[
        : len(dates)
    ]


def _shared(rows: Rows) -> tuple[pd.DataFrame, list[pd.Series]]:
    """The rows whose time another shares, and the keys that group them."""
    same = _same_as_next(rows.table)
    shared = rows.table[same | np.roll(same, 1)]
    shared = shared[shared["state"] < State.NAMELESS]
    keys = [shared["station"], shared["date"]]
    if "offset_min" in shared:
        keys.append(
            shared["offset_min"].fillna(shared.groupby(keys)["offset_min"].transform("max"))
        )
    return shared, [shared.groupby(keys, dropna=False).ngroup()]


def _correct(rows: Rows) -> tuple[Rows, Expectation]:
    """The last file to give a value wins."""
    shared, keys = _shared(rows)
    file_numbers = np.array([piece.file_number for piece in rows.pieces])
    files = pd.Series(file_numbers[shared["piece"]], shared.index)
    read = shared[shared["state"] == State.READ]
    winners = pd.Series(read.index, read.index).reindex(shared.index).groupby(keys).transform("max")
    winners = winners.dropna().astype(int)
    winners = winners[files[winners.index].to_numpy() < files[winners].to_numpy()]
    new = shared.loc[winners]
    old = shared.loc[winners.index].assign(
        new_value=new["value"].to_numpy(),
        new_piece=new["piece"].to_numpy(),
        new_row=new["row"].to_numpy(),
    )
    changed = old["value"].notna() & ~_equal(old["value"], old["new_value"])
    overridden = Rows(old, rows.pieces)

    def say(row: Any) -> str:
        later = overridden.address(pd.Series({"piece": row.new_piece, "row": row.new_row}))
        return (
            f"{later} corrects the value of {when(row.date)} from {row.value:.10g} "
            f"({overridden.address(row)}) to {row.new_value:.10g}."
        )

    expectation = overridden.expect(
        "overlapping files agree", "correction", "warning", changed, say
    )
    return rows.keep(~rows.table.index.isin(winners.index)), expectation


def _drop_repeats(
    rows: Rows, source: TableSource, fault: Severity
) -> tuple[Rows, list[Expectation]]:
    shared, keys = _shared(rows)
    # The last value read stands for its group; failing one, the worst of its cells.
    rank = shared["state"].where(shared["state"] != State.READ, len(State))
    kept = rank[::-1].groupby(keys).transform("idxmax").reindex(shared.index).astype(int)
    repeat = shared.index != kept
    other = shared.loc[kept[repeat]]
    dropped = shared[repeat].assign(kept=other.index, kept_value=other["value"].to_numpy())
    read = dropped["value"].notna()
    differs = read & ~_equal(dropped["value"], dropped["kept_value"])
    repeats = Rows(dropped, rows.pieces)
    takes_last = source.duplicates == "last"
    remedy = (
        "The later is taken."
        if takes_last
        else 'Correct one, or set `duplicates = "last"`; if they are different stations\', set '
        + ("`station_column`." if fault == "error" else "`station`.")
    )

    def disagreement(row: Any) -> str:
        return (
            f"{repeats.address(row)} gives {row.value:.10g} for {when(row.date)}, but "
            f"{repeats.address(shared.loc[row.kept])} gives {row.kept_value:.10g}. {remedy}"
        )

    def repetition(row: Any) -> str:
        return f"{repeats.address(row)} is repeated, and counts once."

    expectations = [
        repeats.expect(
            "rows of one time agree",
            "duplicate",
            "warning" if takes_last else fault,
            differs,
            disagreement,
        ),
        repeats.expect("no row is repeated", "duplicate", "note", read & ~differs, repetition),
    ]
    if differs.any() and not takes_last:
        rows.table.loc[dropped["kept"][differs].unique(), "state"] = np.int8(State.UNREADABLE)
    return rows.keep(~rows.table.index.isin(dropped.index)), expectations


def _fold_clock_change(rows: Rows, source: TableSource) -> Rows:
    """When summer time ends an hour comes twice. Its amounts are added; of levels, one is kept."""
    same = _same_as_next(rows.table)
    if source.holds_amounts and same.any():
        values = rows.table["value"]
        rows.table["value"] = values + values.shift().where(np.roll(same, 1), 0.0)
    return rows.keep(~same)


def _in_order(rows: Rows) -> Expectation:
    """Oldest or newest first are both in order. A row against its file's run may be misdated."""
    table = rows.table
    pieces, stations = table["piece"].to_numpy(), table["station"].array.codes
    steps = np.sign(np.diff(table["row"].to_numpy())).astype(np.int8)
    steps *= (pieces[1:] == pieces[:-1]) & (stations[1:] == stations[:-1])
    steps *= ~_same_as_next(table)[:-1]
    count = len(rows.pieces)
    forward, back = (np.bincount(pieces[1:][steps == way], minlength=count) for way in (1, -1))
    against = np.append(
        False, steps * np.where(forward >= back, 1, -1).astype(np.int8)[pieces[1:]] < 0
    )
    address = rows.address
    return rows.expect(
        "rows are in the order of their dates",
        "order",
        "note",
        against[: len(table)],
        lambda row: (
            f"{address(row)}: the rows around {when(row.date)} are out of order, "
            "and were sorted. Check their dates."
        ),
    )


def _equal(first: pd.Series, second: pd.Series) -> np.ndarray:
    return np.asarray(np.isclose(first, second, rtol=1e-12, atol=1e-9))
