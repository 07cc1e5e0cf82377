"""The rows of a source's files, gathered and merged in one table. Each remembers its cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from slopecast.models.arrays import Flags, Integers
from slopecast.storage.site.tables import TableSource

from .channels import Channel, Unread
from .clocks import when
from .faults import PLACED, State
from .sheets import cell_text
from .stations import chosen_stations


@dataclass(frozen=True)
class Rows:
    """The columns of `Channel.rows` and `channel`, ordered by station, date and place in the files.

    No row is ever removed. Each step changes the `state` of some, or adds a column.
    """

    table: pd.DataFrame
    channels: list[Channel]
    source: TableSource

    def having(self, *states: State) -> Flags:
        """Which rows are in one of these states."""
        return np.asarray(np.isin(np.arange(len(State)), states)[self.table["state"].to_numpy()])

    def mark(self, which: Any, state: State) -> None:
        """Put rows, given as a mask or by position, in a state."""
        self.table.loc[which, "state"] = np.int8(state)

    def labels(self, names: dict[State, str]) -> pd.Categorical:
        """Each row's state by its name, and null where that has none."""
        by_state = pd.Categorical([names.get(state) for state in State], list(names.values()))
        return pd.Categorical.from_codes(
            by_state.codes[self.table["state"].to_numpy()], dtype=by_state.dtype
        )

    def flags(self, which: Any) -> pd.arrays.BooleanArray:
        """A column that is true in these rows, given as a mask or by position, and else null."""
        flagged = np.zeros(len(self.table), bool)
        flagged[which] = True
        return pd.arrays.BooleanArray(flagged, ~flagged)

    def by_station(self, which: Flags) -> Iterator[tuple[str, Integers]]:
        """Each station that has rows in the mask `which`, and their positions."""
        stations = self.table["station"].array
        edges = stations.codes.searchsorted(
            np.arange(len(stations.categories) + 1, dtype=stations.codes.dtype)
        )
        for station, start, stop in zip(stations.categories, edges, edges[1:], strict=False):
            if which[start:stop].any():
                yield station, start + np.flatnonzero(which[start:stop])

    def say(self, message: str, row: pd.Series) -> str:
        """Fill in a message's fields from a row.

        They are its columns, `unit` and `quantity`; for a row from a file, its `cell` and that
        cell's `text`; and for a row that another replaces, `kept_cell` and `kept_value`.
        """
        quantity = self.source.quantity
        fields = dict(row) | {"unit": quantity.unit, "quantity": quantity.section.replace("_", " ")}
        if "channel" in row:
            channel = self.channels[row["channel"]]
            odd = (cells for cells in channel.odd_cells[::-1] if row["row"] in cells[1].index)
            column, texts = next(odd, (channel.column, {row["row"]: ""}))
            text = cell_text(texts[row["row"]])[:60]
            fields["cell"] = channel.place.address(row["row"], column)
            fields |= {"text": f"`{text}`" if text else "a blank", "date": when(row["date"])}
        if pd.notna(row.get("replaced_by")) and row["replaced_by"] != row.name:
            kept = self.table.loc[int(row["replaced_by"])]
            fields |= {"kept_cell": self.say("{cell}", kept), "kept_value": kept["value"]}
        return message.format_map(fields)


def gather(
    channels: list[Channel], source: TableSource, until: datetime | None
) -> tuple[Rows, list[Unread]]:
    """Join and empty the channels, leaving out rows from `until` on; and say what is not read."""
    names = union_categoricals([channel.rows.pop("station") for channel in channels])
    numbers = np.arange(len(channels), dtype=np.int32).repeat([len(c.rows) for c in channels])
    table = pd.concat([channel.rows for channel in channels], ignore_index=True)
    table = table.assign(station=chosen_stations(names, source), channel=numbers)
    del numbers
    for channel in channels:
        channel.rows = pd.DataFrame()
    wanted = table["station"].notna().to_numpy(copy=True)

    others = table[~wanted].assign(station=names[~wanted]).dropna(subset="value")
    unread = [first for channel in channels for first in channel.unread] + [
        Unread(row["station"], row["date"], Rows(table, channels, source).say("{cell}", row))
        for _, row in others.loc[others.groupby("station")["date"].idxmin()].iterrows()
        if not source.ignores(row["station"])
    ]

    if until:
        wanted &= (table["date"] < until).to_numpy()
    order = np.lexsort((table["date"].to_numpy().view(np.int64), table["station"].array.codes))
    order = order[wanted[order]]
    # Column by column, so that the table is never held twice.
    ordered = {name: table.pop(name).array.take(order) for name in list(table.columns)}
    return Rows(pd.DataFrame(ordered, copy=False), channels, source), unread


def merge(rows: Rows, file_numbers: Integers) -> None:
    """Keep one row for each station and time, and note its position in the others' `replaced_by`.

    That is the last value of the last file to give one, or failing any, the worst of the cells.
    Values of that file which disagree all conflict, unless `duplicates` takes the last.
    `file_numbers` gives each channel's file.
    """
    table = rows.table
    dates, stations = table["date"].to_numpy(), table["station"].array.codes
    as_next = np.zeros(len(table), bool)
    as_next[:-1] = (dates[1:] == dates[:-1]) & (stations[1:] == stations[:-1])
    shared = table[(as_next | np.roll(as_next, 1)) & rows.having(*PLACED)]
    if shared.empty:
        return
    read = shared["state"] == State.READ
    shared = shared.assign(read=read, file=file_numbers[shared["channel"]], position=shared.index)
    ranked = shared.sort_values(["read", "state", "file", "row"]).groupby(["station", "date"])
    kept = ranked[["position", "file", "value"]].transform("last").sort_index()
    differs = read & ~np.isclose(shared["value"], kept["value"], rtol=1e-12, atol=1e-9)
    rival = read & (shared["file"] == kept["file"])
    disputed = (rival & differs).groupby(kept["position"]).transform("any")
    outcomes = [
        (rival & disputed & (rows.source.duplicates != "last"), State.CONFLICT),
        (shared.index == kept["position"], shared["state"]),
        (rival & differs, State.OVERRULED),
        (rival, State.REPEATED),
        (differs, State.CORRECTED),
    ]
    states = pd.Series(State.DROPPED.value, shared.index).case_when(outcomes)
    table.loc[shared.index, "state"] = states.astype(np.int8)
    table["replaced_by"] = kept["position"]
