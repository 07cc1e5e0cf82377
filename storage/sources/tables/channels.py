"""From cells to dated values. Every layout's reader finds its columns, and then calls this."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.findings import Finding, Severity
from slopecast.models.record.screening import AXES
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import MILLIMETRES
from slopecast.storage.site.tables import DisplacementSource, TableSource, for_station

from .clocks import unfold
from .faults import ABSENT, State
from .numbers import as_text, parse_numbers
from .sheets import Body, Place, check_row_limit
from .text import CUT
from .units import unit_in, unit_of

_ORDER_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class ValueColumns:
    """Where a channel's values lie: in one column, or in east, north and perhaps up columns."""

    station: str | None  # None if the rows name their own.
    headers: dict[int, str]  # By the column's position.


@dataclass(frozen=True)
class RowKeys:
    """The time of each row of a body, and its station where a column gives that."""

    dates: pd.DataFrame  # As `parse_dates` gives them.
    date_column: int
    undated: pd.Series  # The text of the date cells that could not be read.
    station_column: int | None = None


@dataclass(frozen=True)
class Unread:
    """The first number, in one file, of a column or a station that is not read."""

    name: str
    date: datetime
    address: str


@dataclass
class Channel:
    """The values of one `ValueColumns` of one sheet, which can name the cell of each.

    `rows` has date, station, value (in the quantity's unit), state and row, oldest first. It may
    also have the axes, offset_min and whole_month.
    """

    place: Place
    column: int
    rows: pd.DataFrame
    # By column, the text of the cells that gave no plain value. The last to hold a row counts.
    odd_cells: list[tuple[int, pd.Series]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)

    def mark(self, rows: Any, state: State, column: int, texts: Any = "") -> None:
        """Give these rows a fault that lies in this column."""
        if len(rows):
            self.rows.loc[rows, "state"] = np.int8(state)
            self.odd_cells.append((column, pd.Series(texts, rows)))


def read_channels(
    body: Body, keys: RowKeys, values: list[ValueColumns], source: TableSource
) -> list[Channel]:
    """A channel for each of `values`, with every fault marked that its own row can show."""
    check_row_limit(body.place.name, len(body.cells) * len(values))
    dates = keys.dates.assign(station=_pop_station_names(body, keys.station_column))
    way = -1 if _is_newest_first(dates) else 1
    if source.timezone:
        dates["date"] = unfold(dates[::way], source.timezone)
    channels = []
    for columns in values:
        channel = _read_values(body, dates, columns, source)
        channel.rows = rows = channel.rows[::way]
        channel.mark(body.overlong, State.OVERLONG, channel.column)
        if keys.station_column is not None and isinstance(source, DisplacementSource):
            nameless = (rows["station"] == "") & ~rows["state"].isin(ABSENT)
            channel.mark(rows.index[nameless], State.NAMELESS, keys.station_column)
        _settle_undated(channel, keys, source)
        last_row = channel.rows.index.intersection(body.cells.index[-1:])
        if any(CUT in str(texts.get(row)) for row in last_row for _, texts in channel.odd_cells):
            channel.mark(last_row, State.CUT_OFF, channel.column)
        channels.append(channel)
    return channels


def _read_values(
    body: Body, dates: pd.DataFrame, columns: ValueColumns, source: TableSource
) -> Channel:
    rows = dates.assign(row=dates.index.to_numpy(np.int32))
    if columns.station is not None:
        rows["station"] = _one_station(columns.station, len(rows))
    channel = Channel(body.place, next(iter(columns.headers)), rows)
    shares = (
        _downslope_shares(source, rows["station"].array)
        if isinstance(source, DisplacementSource) and len(columns.headers) > 1
        else [1]
    )
    total, states = np.zeros(len(rows)), np.zeros(len(rows), np.int8)
    for index, ((column, header), share) in enumerate(zip_longest(columns.headers.items(), shares)):
        title = f"{body.place.name}: the column `{header}`"
        unit = unit_of(header, title, source)
        if (stated := unit_in(header)) not in (None, unit):
            message = f"{title} is read in {unit}, as `unit` says, though its header says {stated}."
            channel.findings.append(Finding(source.quantity.section, "unit", "warning", message))
        numbers, cell_states = parse_numbers(body, column, source, unit)
        numbers *= source.scale * MILLIMETRES[unit] / MILLIMETRES[source.quantity.unit]
        if share is None:  # A height that is not projected may be absent.
            cell_states[np.isin(cell_states, ABSENT)] = State.READ
        else:
            total += numbers * share
        if len(shares) > 1:
            rows[AXES[index]] = numbers
        np.maximum(states, cell_states, out=states)
        channel.odd_cells.append((column, body.cells[column][cell_states > State.BLANK]))
    rows["value"], rows["state"] = pd.Series(total, rows.index, copy=False), states
    return channel


def _settle_undated(channel: Channel, keys: RowKeys, source: TableSource) -> None:
    """Drop remarks and footers. A reading without a date is a fault, placed by its neighbours."""
    rows, undated = channel.rows, keys.undated
    if undated.empty:
        return
    dated = rows.index[rows["date"].notna()]
    has_number = rows.loc[undated.index, "value"].notna()
    like_a_date = undated.str.contains(r"^\W*\d|\d\W\d")
    is_footer = (undated.index > dated.max()) & ~like_a_date
    garbled = like_a_date & (rows.loc[undated.index, "state"] >= State.UNREADABLE)
    faulty = (has_number & ~is_footer) | (garbled & (len(dated) > 0))
    if dated.empty and faulty.any():
        raise InputError(
            f"{channel.place.address(faulty.idxmax(), keys.date_column)}: "
            f"`{undated[faulty.idxmax()][:60]}` is not read as a date, nor is any other row's. Set "
            "`date_format` to a strptime format, or to `excel`, `unix` or `unix_ms` for numbered "
            "dates."
        )
    channel.mark(undated.index[faulty], State.UNDATED, keys.date_column, undated[faulty])
    if len(skipped := undated[~faulty & (has_number | (undated != ""))]):
        # A number under no label at all may be a reading, rather than a total.
        doubtful = skipped[has_number[skipped.index] & (skipped == "")]
        cell = channel.place.address([*doubtful.index, *skipped.index][0], keys.date_column)
        more = f", nor are {len(skipped) - 1} more like it" if len(skipped) > 1 else ""
        severity: Severity = "warning" if len(doubtful) else "note"
        message = f"{cell} has no date, so its row is not read{more}."
        channel.findings.append(Finding(source.quantity.section, "skipped rows", severity, message))
    by_station, any_station = (
        np.fmax(dates.ffill(), dates.bfill())
        for dates in (rows["date"].groupby(rows["station"]), rows["date"])
    )
    channel.rows = rows.assign(date=by_station.fillna(any_station)).drop(undated.index[~faulty])


def _is_newest_first(dates: pd.DataFrame) -> bool:
    """Judged by the steps between a station's rows, at the start of the file."""
    sample = dates[:_ORDER_SAMPLE_ROWS].dropna(subset="date")
    return bool(sample.groupby("station")["date"].diff().median() < pd.Timedelta(0))


def _pop_station_names(body: Body, column: int | None) -> pd.Categorical:
    if column is None:
        return _one_station("", len(body.cells))
    codes, distinct = body.cells.pop(column).factorize(use_na_sentinel=False)
    names = as_text(pd.Series(distinct)).str.replace(r"[\x00-\x20\x7f]+", " ", regex=True)
    return pd.Categorical(names.str.strip().mask(names.str.endswith(CUT), "")).take(codes)


def _one_station(name: str, count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([name], dtype="str"))


def _downslope_shares(source: DisplacementSource, stations: pd.Categorical) -> list[Any]:
    """For each row, the shares of its east, north and up movement that lie along the slide.

    With azimuth θ and plunge φ they are sin θ cos φ, cos θ cos φ and −sin φ. Without a plunge,
    up has none. A station without an azimuth is given its movement's length later.
    """
    azimuth = np.radians(
        [for_station(source.azimuth_deg, name) or 0 for name in stations.categories]
    )
    plunge = np.radians(source.plunge_deg)
    shares = [(part(azimuth) * np.cos(plunge))[stations.codes] for part in (np.sin, np.cos)]
    return [*shares, -np.sin(plunge)] if plunge else shares
