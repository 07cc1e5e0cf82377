"""The long and wide layouts: a header, a column of dates, and columns of values."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import Column, Components, DisplacementSource, TableSource

from .channels import Channel, RowKeys, Unread, ValueColumns, read_channels
from .dates import parse_dates
from .headers import Header, NoSuchColumnError, find_header
from .numbers import as_text
from .sheets import Sheet
from .units import has_other_unit, plain, unit_in, without_unit


def read_columns(sheets: list[Sheet], source: TableSource, file_name: str) -> list[Channel]:
    """The channels of the one sheet that holds the table, or of each that `sheet` chose."""
    found: dict[str | None, list[Channel]] = {}
    failures: list[NoSuchColumnError] = []
    for sheet in [sheet for sheet in sheets if sheet.head] or sheets:
        try:
            found[sheet.title] = _read_sheet(sheet, source, file_name)
        except NoSuchColumnError as error:
            if source.sheet or len(sheets) == 1:
                raise
            failures.append(error)
    if not found:
        closest = max(failures, key=lambda error: "no column of dates" not in str(error))
        raise NoSuchColumnError(f"{closest} If the table is on another sheet, set `sheet`.")
    if len(found) > 1 and not source.sheet:
        raise InputError(
            f"{file_name} has such a table on each of the sheets {', '.join(map(str, found))}. "
            'Set `sheet` to one, or to a pattern such as "20*" to read several.'
        )
    return [channel for channels in found.values() for channel in channels]


def _read_sheet(sheet: Sheet, source: TableSource, file_name: str) -> list[Channel]:
    tables, channels = find_header(sheet, source).side_by_side(), []
    for header in tables:
        with suppress(NoSuchColumnError):
            channels += _read_table(header, source, file_name)
    # With nothing found, the first table's refusal says what it has instead.
    return channels or _read_table(tables[0], source, file_name)


def _read_table(header: Header, source: TableSource, file_name: str) -> list[Channel]:
    date_columns = header.date_columns(source)
    values = _wide_values(header, source, date_columns)
    station_column = None if values else header.station_column(source.station_column)
    values = values or [_long_values(header, source, station_column, file_name)]
    taken = [*date_columns, *(column for columns in values for column in columns.headers)]
    taken += [] if station_column is None else [station_column]
    if len(set(taken)) < len(taken):
        raise InputError(
            f"{header.sheet.place.name}: one column is set to be read as two. Correct that."
        )
    may_gain_stations = station_column is None and isinstance(source, DisplacementSource)
    spare = header.possible_stations(taken) if may_gain_stations else []
    body = header.sheet.body(sorted(taken + spare), header.skip, len(header.parts))

    date_cells = body.cells.pop(date_columns[0])
    for column in date_columns[1:]:
        date_cells = (as_text(date_cells) + " " + as_text(body.cells[column])).str.strip()
    dates = parse_dates(date_cells, body.place, date_columns[0], source)
    keys = RowKeys(
        dates, date_columns[0], as_text(date_cells[dates["date"].isna()]), station_column
    )
    del date_cells  # Ten million of them take 270 MB.
    channels = read_channels(body, keys, values, source)
    for column in spare:
        is_number = as_text(body.cells[column]).str.fullmatch(r"[-+−]?[.,]?\d[\d.,e+-]*")
        if len(dated := dates["date"][is_number].dropna()):
            address = body.place.address(dated.idxmin(), column)
            channels[0].unread.append(Unread(header.names[column], dated.min(), address))
    return channels


def _wide_values(
    header: Header, source: TableSource, date_columns: list[int]
) -> list[ValueColumns]:
    """Each station's columns, or none if the table is not wide."""
    if not isinstance(source, DisplacementSource):
        return []
    if isinstance(source.stations, dict) and source.stations:
        listed = []
        for station, wanted in source.stations.items():
            with suppress(NoSuchColumnError):
                listed.append(_find_values(header, station, wanted, "stations"))
        # With none of them here, the first one's refusal says what the file has instead.
        return listed or [_find_values(header, *next(iter(source.stations.items())), "stations")]
    if source.layout != "wide":
        return []
    columns = header.possible_stations(date_columns)
    # A column that is no length must not stop the others from being read.
    columns = [column for column in columns if _is_length(header.names[column], source)] or columns
    stations = [without_unit(header.parts[column][0]) for column in columns]
    spellings = list(map(plain, stations))
    if 1 not in map(spellings.count, spellings):
        raise InputError(
            f"{header.sheet.place.name}: the headers do not name each station once. Give their "
            "columns in `stations`."
        )
    return [
        ValueColumns(station, {column: header.names[column]})
        for station, column in zip(stations, columns, strict=True)
    ]


def _is_length(header: str, source: TableSource) -> bool:
    if has_other_unit(header):
        # A bare `V` is a station's name rather than volts.
        return bool(source.unit) and not re.search(r"[(\[（/]", header)
    return bool(source.unit or unit_in(header))


def _long_values(
    header: Header, source: TableSource, station_column: int | None, file_name: str
) -> ValueColumns:
    if not isinstance(source, DisplacementSource):
        column = header.value_column(source.quantity, source.column, "column")
        gauge = (source.station or "") if station_column is None else None
        return ValueColumns(gauge, {column: header.names[column]})
    setting = "column" if source.column or station_column is not None else "column` or `stations"
    wanted = source.components or header.value_column(source.quantity, source.column, setting) + 1
    headers = _find_values(header, None, wanted, "components").headers
    if source.file_per_station:
        return ValueColumns(PurePosixPath(file_name).stem, headers)
    only_station = source.station or without_unit(next(iter(headers.values()))) or "station"
    return ValueColumns(only_station if station_column is None else None, headers)


def _find_values(
    header: Header, station: str | None, wanted: Column | Components, setting: str
) -> ValueColumns:
    names = (wanted.east, wanted.north, wanted.up) if isinstance(wanted, Components) else (wanted,)
    columns = [header.find(name, setting) for name in names if name is not None]
    if len(set(columns)) < len(columns):
        raise InputError(f"`{setting}` gives one column for two axes. Correct that.")
    return ValueColumns(station, {column: header.names[column] for column in columns})
