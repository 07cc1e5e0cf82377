"""Turn a grid's columns into dated rows, each of which remembers its cell."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from slopecast.models.findings import Finding, Severity
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import AXES, MILLIMETRES, QUANTITIES, Unit
from slopecast.storage.site.tables import (
    Components,
    DisplacementSource,
    RainfallSource,
    TableSource,
    for_station,
)

from .clocks import unfold
from .dates import parse_dates
from .faults import State
from .grids import CUT, Body, Grid, Place, check_rows
from .headers import (
    Header,
    NoSuchColumnError,
    NoUnitError,
    has_other_unit,
    plain,
    unit_in,
    without_unit,
)
from .numbers import as_text, parse_numbers
from .stations import Unread

_ABSENT = [State.BLANK, State.MISSING]


@dataclass(frozen=True)
class Series:
    """Where one run of values lies: in one column, or in east, north and up columns."""

    station: str | None  # None if the rows name their own.
    columns: list[int]
    headers: list[str]


@dataclass
class Piece:
    """One series of one grid.

    `rows` has date, station, value (in the quantity's unit), state and row, oldest first. It
    may have the axes, offset_min and whole_month. `odd_cells` has, by column, the cells that
    gave no plain value.
    """

    place: Place
    column: int
    rows: pd.DataFrame
    odd_cells: list[tuple[int, pd.Series]]
    findings: list[Finding] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    file_number: int = 0


def read_pieces(header: Header, source: TableSource, file_name: str) -> list[Piece]:
    """The series of each of the tables that stand side by side under a header."""
    pieces, failures = [], []
    for block in header.blocks():
        try:
            pieces += _read_block(block, source, file_name)
        except NoSuchColumnError as error:
            failures.append(error)
    if not pieces:
        raise failures[0]
    return pieces


def _read_block(header: Header, source: TableSource, file_name: str) -> list[Piece]:
    grid = header.grid
    date_columns = header.date_columns(source)
    series = _wide_series(header, source, date_columns)
    station_column = None if series else header.station_column(source.station_column)
    series = series or [_long_series(header, source, station_column, file_name)]
    columns = [*date_columns, *(column for each in series for column in each.columns)]
    columns += [] if station_column is None else [station_column]
    if len(set(columns)) < len(columns):
        raise InputError(f"{grid.place.name}: one column is set to be read as two. Correct that.")
    spare = spare_columns(header, source, columns) if station_column is None else []
    body = grid.body(sorted(columns + spare), header.skip, len(header.parts))
    check_rows(grid.place.name, len(body.cells) * len(series))

    date_cells = body.cells.pop(date_columns[0])
    for column in date_columns[1:]:
        date_cells = (as_text(date_cells) + " " + as_text(body.cells[column])).str.strip()
    dates = parse_dates(date_cells, grid.place, date_columns[0], source)
    undated = as_text(date_cells[dates["date"].isna()])
    del date_cells
    stations = None if station_column is None else body.cells.pop(station_column)
    pieces = [make_piece(grid, body, dates, each, source, stations) for each in series]
    for piece in pieces:
        _mark(piece, pd.Series("", body.overlong), State.OVERLONG, len(header.parts))
        if station_column is not None and isinstance(source, DisplacementSource):
            nameless = (piece.rows["station"] == "") & ~piece.rows["state"].isin(_ABSENT)
            _mark(piece, pd.Series("", piece.rows.index[nameless]), State.NAMELESS, station_column)
        settle_undated(piece, undated, date_columns[0], source)
        if len(piece.rows) and _is_cut(piece, last := body.cells.index[-1]):
            _mark(piece, pd.Series("", [last]), State.CUT_OFF, piece.column)
        if source.timezone:
            piece.rows["date"] = unfold(piece.rows, source.timezone)
    remedy = "Add it to `stations`"
    if isinstance(source, DisplacementSource) and not source.stations:
        remedy = (
            "Give its unit of length in its header"
            if source.layout == "wide"
            else 'Set `layout = "wide"`'
        )
    for column in spare:
        numbers = as_text(body.cells[column].dropna()).str.fullmatch(r"[-+−]?[.,]?\d[\d.,e+-]*")
        if len(dated := dates["date"][numbers.index[numbers]].dropna()):
            address = grid.place.address(dated.idxmin(), column)
            pieces[0].unread.append(Unread(header.names[column], dated.min(), address, remedy))
    return pieces


def _is_cut(piece: Piece, row: int) -> bool:
    texts = (str(cells.get(row, "")) for _, cells in piece.odd_cells)
    return any(CUT in text for text in texts) and row in piece.rows.index


def make_piece(
    grid: Grid,
    body: Body,
    dates: pd.DataFrame,
    series: Series,
    source: TableSource,
    stations: pd.Series | None = None,
) -> Piece:
    names = _station_names(stations, series.station, len(dates))
    findings: list[Finding] = []
    weights = _projection(source, names, len(series.columns))
    total, states, odd = np.zeros(len(dates)), np.zeros(len(dates), np.int8), []
    axes = {}
    for axis, column, header, weight in zip_longest(
        AXES[: len(series.columns)], series.columns, series.headers, weights
    ):
        unit = _unit(header, grid.place, source, findings)
        values, own = parse_numbers(body.cells[column], grid, column, source, unit)
        values *= source.scale * MILLIMETRES[unit] / MILLIMETRES[source.quantity.unit]
        if weight is None:  # A height that is not projected may be absent.
            own[np.isin(own, _ABSENT)] = State.READ
        else:
            total += values * weight
        if len(weights) > 1:
            axes[axis] = values
        np.maximum(states, own, out=states)
        if (own > State.BLANK).any():
            odd.append((column, body.cells[column][own > State.BLANK]))
    rows = dict(dates.items()) | {"station": names, "value": total, "state": states} | axes
    rows["row"] = dates.index.to_numpy(np.int32)
    return Piece(grid.place, series.columns[0], pd.DataFrame(rows, copy=False), odd, findings)


def settle_undated(piece: Piece, undated: pd.Series, column: int, source: TableSource) -> None:
    """Drop remarks and footers. A reading without a date is a fault, placed by its neighbours.

    The rows are left oldest first, so that an undated one keeps its place among its station's.
    """
    if _newest_first(piece.rows):
        piece.rows = piece.rows[::-1]
    if undated.empty:
        return
    rows = piece.rows
    dated = rows.index[rows["date"].notna()]
    has_number = rows.loc[undated.index, "value"].notna()
    like_a_date = undated.str.contains(r"^\W*\d|\d\W\d")
    is_footer = (undated.index > dated.max()) & ~like_a_date
    garbled = like_a_date & (rows.loc[undated.index, "state"] >= State.UNREADABLE)
    faulty = (has_number & ~is_footer) | (garbled & (len(dated) > 0))
    if dated.empty and faulty.any():
        row = faulty.idxmax()
        raise InputError(
            f"{piece.place.address(row, column)}: `{undated[row][:60]}` is not read as a date, nor "
            "is any other row's. Set `date_format` to a strptime format, or to `excel`, `unix` "
            "or `unix_ms` for numbered dates."
        )
    _mark(piece, undated[faulty], State.UNDATED, column)
    passed = undated[~faulty & (has_number | (undated != ""))]
    if len(passed):
        doubtful = passed[has_number[passed.index] & (passed == "")]
        row = (doubtful if len(doubtful) else passed).index[0]
        more = f", nor are {len(passed) - 1} more like it" if len(passed) > 1 else ""
        message = f"{piece.place.address(row, column)} has no date, so its row is not read{more}."
        severity: Severity = "warning" if len(doubtful) else "note"
        piece.findings.append(Finding(source.quantity.section, "skipped rows", severity, message))
    own = rows["date"].groupby(rows["station"])
    near = np.fmax(own.ffill(), own.bfill()).fillna(
        np.fmax(rows["date"].ffill(), rows["date"].bfill())
    )
    piece.rows = piece.rows.assign(date=near).drop(undated.index[~faulty])


def _newest_first(rows: pd.DataFrame) -> bool:
    """Judged by the steps between a station's rows, at each end of the file."""
    ends = pd.concat([rows[:5000], rows[5000:][-5000:]]).dropna(subset="date")
    return bool(ends.groupby("station")["date"].diff().median() < pd.Timedelta(0))


def _mark(piece: Piece, texts: pd.Series, state: State, column: int) -> None:
    if len(texts):
        piece.rows.loc[texts.index, "state"] = np.int8(state)
        piece.odd_cells.insert(0, (column, texts))


def spare_columns(header: Header, source: TableSource, taken: list[int]) -> list[int]:
    """The other columns that could be stations."""
    if not isinstance(source, DisplacementSource):
        return []
    drivers = (each for each in QUANTITIES.values() if each != source.quantity)
    others = {*taken, *(column for each in drivers for column in header.columns_of(each))}
    return [
        column
        for column, parts in enumerate(header.parts)
        if parts and column not in others and not header.holds_remarks(column)
    ]


def _wide_series(header: Header, source: TableSource, date_columns: list[int]) -> list[Series]:
    if not isinstance(source, DisplacementSource):
        return []
    if isinstance(source.stations, dict) and source.stations:
        series = []
        for name, wanted in source.stations.items():
            with suppress(NoSuchColumnError):
                series.append(_series(header, name, wanted, "stations"))
        # With none of them here, the first one's refusal says what the file has instead.
        return series or [_series(header, *next(iter(source.stations.items())), "stations")]
    if source.layout != "wide":
        return []
    series = [
        Series(without_unit(header.parts[column][0]), [column], [header.names[column]])
        for column in spare_columns(header, source, date_columns)
    ]
    # A column that is no length must not stop the others from being read.
    series = [each for each in series if _is_length(each.headers[0], source)] or series
    names = [plain(each.station or "") for each in series]
    if 1 not in map(names.count, names):
        raise InputError(
            f"{header.grid.place.name}: the headers do not name each station once. Give their "
            "columns in `stations`."
        )
    return series


def _is_length(header: str, source: TableSource) -> bool:
    if has_other_unit(header, is_rain=False):
        # A bare `V` is a station's name rather than volts.
        return bool(source.unit) and not re.search(r"[(\[（/]", header)
    return bool(source.unit or unit_in(header))


def _long_series(
    header: Header, source: TableSource, station_column: int | None, file_name: str
) -> Series:
    if not isinstance(source, DisplacementSource):
        column = header.value_column(source.quantity, source.column, "column")
        name = (source.station or "") if station_column is None else None
        return Series(name, [column], [header.names[column]])
    setting = "column" if source.column or station_column is not None else "column` or `stations"
    wanted = source.components or header.value_column(source.quantity, source.column, setting) + 1
    series = _series(header, None, wanted, "components")
    if source.file_per_station:
        name = PurePosixPath(file_name).stem
    elif station_column is None:
        name = source.station or without_unit(series.headers[0]) or "station"
    else:
        return series
    return Series(name, series.columns, series.headers)


def _series(
    header: Header, station: str | None, wanted: str | int | Components, setting: str
) -> Series:
    names = (wanted.east, wanted.north, wanted.up) if isinstance(wanted, Components) else (wanted,)
    columns = [header.find(name, setting) for name in names if name is not None]
    return Series(station, columns, [header.names[column] for column in columns])


def _station_names(cells: pd.Series | None, only: str | None, count: int) -> pd.Categorical:
    if only is not None or cells is None:
        return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([only], dtype="str"))
    codes, distinct = cells.factorize(use_na_sentinel=False)
    names = as_text(pd.Series(distinct)).str.replace(r"[\x00-\x20\x7f]+", " ", regex=True)
    return pd.Categorical(names.str.strip().mask(names.str.endswith(CUT), "")).take(codes)


def _projection(source: TableSource, names: pd.Categorical, axes: int) -> list[float | np.ndarray]:
    """The share of the east, north and up movement that lies along the sliding direction."""
    if axes == 1 or not isinstance(source, DisplacementSource):
        return [1.0]
    # A station without a direction is given the length of its movement, once that is summed.
    degrees = [for_station(source.azimuth_deg, name) or 0.0 for name in names.categories]
    azimuth, plunge = np.radians(degrees), np.radians(source.plunge_deg)
    shares = [(way(azimuth) * np.cos(plunge))[names.codes] for way in (np.sin, np.cos)]
    return [*shares, -np.sin(plunge)] if plunge else shares


def _unit(header: str, place: Place, source: TableSource, findings: list[Finding]) -> Unit:
    quantity, stated = source.quantity, unit_in(header)
    column = f"{place.name}: the column `{header}`"
    doubt = quantity.doubt
    if doubt and not getattr(source, "values", None) and re.search(doubt[0], plain(header)):
        raise InputError(f"{column} can be read in two ways. Set {doubt[1]}.")
    if not source.unit and has_other_unit(header, isinstance(source, RainfallSource)):
        raise InputError(f"{column} is not a length. Choose another `column`, or set `unit`.")
    unit = source.unit or stated
    if not unit:
        raise NoUnitError(
            f'{column} gives no unit. Add the line `unit = "{quantity.unit}"` to its section of '
            "the site file, with whichever of mm, cm, m, in and ft is right. For tenths, also add "
            "`scale = 0.1`."
        )
    if stated and stated != unit:
        message = f"{column} is read in {unit}, as `unit` says, though its header says {stated}."
        findings.append(Finding(quantity.section, "unit", "warning", message))
    return unit
