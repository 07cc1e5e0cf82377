"""Merge the rows of a source's files into one row for each station and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from slopecast.models.findings import Severity
from slopecast.storage.site.tables import DisplacementSource, TableSource

from .expectations import Expectation, Remark, when
from .faults import State
from .rows import Piece
from .stations import Unread, chosen_stations


@dataclass(frozen=True)
class Rows:
    """The columns of `Piece.rows` and `piece`, ordered by station, date and place in the files."""

    table: pd.DataFrame
    pieces: list[Piece]

    def keep(self, wanted: Any) -> "Rows":
        return self if wanted.all() else replace(self, table=self.table[wanted])

    def mark(self, faulty: Any, state: State) -> None:
        if faulty.any():
            self.table["state"] = self.table["state"].mask(np.asarray(faulty), np.int8(state))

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
    names = union_categoricals([each.rows.pop("station") for each in pieces])
    stations = chosen_stations(names, source)
    numbers = np.repeat(np.arange(len(pieces), dtype=np.int32), [len(p.rows) for p in pieces])
    table = pd.concat([each.rows for each in pieces], ignore_index=True)
    table = table.assign(station=stations, piece=numbers)
    del numbers
    for piece in pieces:
        piece.rows = pd.DataFrame()
    wanted = stations.codes >= 0
    if isinstance(source, DisplacementSource) and not wanted.all():
        unread = table[~wanted].assign(station=names[~wanted]).dropna(subset="value")
        for row in unread.loc[unread.groupby("station")["date"].idxmin()].itertuples():
            if not source.ignores(row.station):
                address = Rows(table, pieces).address(row)
                pieces[0].unread.append(Unread(row.station, row.date, address))
    del names
    if until:
        wanted &= (table["date"] < until).to_numpy()
    order = np.lexsort((table["date"].to_numpy().view(np.int64), stations.codes))
    order = order[wanted[order]]
    # Column by column, so that the table is never held twice.
    ordered = {name: table.pop(name).array.take(order) for name in list(table.columns)}
    return Rows(pd.DataFrame(ordered, copy=False), pieces)


def merge(rows: Rows, source: TableSource) -> tuple[Rows, list[Expectation]]:
    """One row for each station and time, but for those that conflict or cannot be placed."""
    in_order = _in_order(rows.keep(rows.table["state"] < State.NAMELESS))
    rows, corrections = _correct(rows)
    rows, repeats = _drop_repeats(rows, source)
    return rows, [in_order, corrections, *repeats]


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
    return shared, [shared.groupby(["station", "date"]).ngroup()]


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


def _drop_repeats(rows: Rows, source: TableSource) -> tuple[Rows, list[Expectation]]:
    shared, keys = _shared(rows)
    # The last value read stands for its group; failing one, the worst of its cells.
    rank = shared["state"].where(shared["state"] != State.READ, len(State)).astype(np.int64)
    kept = (rank * 2**32 + shared["row"]).groupby(keys).transform("idxmax").astype(int)
    shared = shared.assign(kept=kept, kept_value=shared["value"][kept].to_numpy())
    read = shared["state"] == State.READ
    differs = read & ~_equal(shared["value"], shared["kept_value"])
    conflicting = read & differs.groupby(keys).transform("any") & (source.duplicates != "last")
    dropped = (shared.index != kept) & ~conflicting
    repeats = Rows(shared[dropped], rows.pieces)

    def disagreement(row: Any) -> str:
        return (
            f"{repeats.address(row)} gives {row.value:.10g} for {when(row.date)}, but "
            f"{repeats.address(shared.loc[row.kept])} gives {row.kept_value:.10g}. The later is "
            "taken."
        )

    def repetition(row: Any) -> str:
        return f"{repeats.address(row)} is repeated, and counts once."

    expectations = [
        repeats.expect(
            "no row is overruled", "duplicate", "warning", differs[dropped], disagreement
        ),
        repeats.expect(
            "no row is repeated", "duplicate", "note", (read & ~differs)[dropped], repetition
        ),
    ]
    rows.mark(rows.table.index.isin(shared.index[conflicting]), State.CONFLICT)
    return rows.keep(~rows.table.index.isin(repeats.table.index)), expectations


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
