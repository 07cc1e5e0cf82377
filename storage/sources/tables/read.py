"""Read a source's files into one tidy table, with what is expected of it."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa

from slopecast.models.findings import Finding
from slopecast.models.record.drivers import RAINFALL
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT
from slopecast.storage.site.tables import (
    DRIVER_SOURCES,
    DisplacementSource,
    GroundwaterSource,
    RainfallSource,
    TableFormat,
    TableSource,
)
from slopecast.storage.sources.files import SourceFile

from . import plausibility
from .expectations import MOST_FINDINGS, Expectation
from .grids import check_rows, open_grids
from .headers import NoSuchColumnError, find_header
from .instruments import cumulative_displacement, rain_from_counter
from .merging import Rows, gather, merge
from .ncdc import read_ncdc
from .numbers import State
from .rows import Piece, read_pieces

_LAST_YEAR = 2100


@dataclass(frozen=True)
class Parsed:
    """A table without its faulty values. Those fail `expectations`, which the caller must check."""

    table: pd.DataFrame
    remarks: list[Finding]
    expectations: list[Expectation]


def read_displacement(
    files: list[SourceFile],
    source: DisplacementSource,
    as_of: date | None = None,
    last_year: int = _LAST_YEAR,
) -> Parsed:
    """Columns date, station, displacement_mm, set_aside, reset and oriented, and any axes."""
    rows, remarks, expectations = _read_rows(files, source, as_of, last_year)
    read = rows.table["state"] == State.READ
    if source.holds_amounts:
        expectations.append(plausibility.no_increment_lost(rows, read))
    expectations.append(plausibility.stations_are_read(rows.table["station"], read))
    rows = rows.keep(read)
    table, findings = cumulative_displacement(rows.table, source)
    # An excluded reading may be as wrong as it likes.
    values = table[DISPLACEMENT].where(table["set_aside"].isna())
    expectations.append(plausibility.values_in_range(rows, values, source, "error"))
    expectations += plausibility.continuity(rows, source, None)
    if len(table) and not source.downslope:
        expectations.append(plausibility.moves_downslope(table, table[DISPLACEMENT].to_numpy()))
    return Parsed(table, remarks + findings[:MOST_FINDINGS], expectations)


def read_driver(
    files: list[SourceFile],
    source: TableSource,
    as_of: date | None = None,
    clock: datetime | None = None,
    last_year: int = _LAST_YEAR,
) -> Parsed:
    """Columns date and the driver's own, and `blank` for rain, ordered by date."""
    rows, remarks, expectations = _read_rows(files, source, as_of, last_year)
    states = rows.table["state"].to_numpy()
    values = rows.table.set_index("date")["value"].where(states == State.READ)
    blank = (states == State.BLANK) & source.holds_amounts
    if isinstance(source, RainfallSource) and source.values == "totals":
        values = rain_from_counter(values.where(values >= 0)).mask(values < 0, values)
    elif isinstance(source, RainfallSource) and not source.values:
        expectations.append(plausibility.is_no_counter(values))
    elif isinstance(source, GroundwaterSource) and source.values == "depths":
        values = source.ground_level_m - values
    expectations.append(plausibility.values_in_range(rows, values, source, "warning"))
    values = values.where(values.between(*source.quantity.limits))
    table = values.rename(source.quantity.column).reset_index()
    taken = values.notna().to_numpy()
    if isinstance(source, RainfallSource):
        table["blank"] = blank
        # Whether a blank is dry is settled later, so it is no gap unless declared missing.
        taken = taken | (blank & (source.blank != "missing"))
    rows = replace(rows, table=rows.table.assign(value=values.to_numpy())).keep(taken)
    return Parsed(table, remarks, expectations + plausibility.continuity(rows, source, clock))


def empty_driver(source: TableSource) -> pd.DataFrame:
    types = {"date": "datetime64[us]", source.quantity.column: "float64"}
    types |= {"blank": "bool"} if source.quantity.column == RAINFALL else {}
    return pd.DataFrame(columns=list(types)).astype(types)


def read_scenario(files: list[SourceFile], form: TableFormat | None = None) -> pd.DataFrame:
    """Dates, with whichever drivers' columns the files have. A blank is NaN; a fault is refused."""
    settings = form.model_dump(include=set(TableFormat.model_fields)) if form else {"path": ""}
    columns: list[pd.Series] = []
    for section in DRIVER_SOURCES.values():
        source, column = section(**settings), section.quantity.column
        try:
            parsed = read_driver(files, source)
        except NoSuchColumnError:
            continue
        for expectation in parsed.expectations:
            if expectation.check in ("date", "columns", "unreadable cell", "range", "duplicate"):
                parsed.remarks.extend(expectation.findings("scenario"))
        faults = [each for each in parsed.remarks if each.severity != "note"]
        if faults := [each for each in faults if each.check not in ("unit", "time zone")]:
            raise InputError(faults[0].message)
        values = parsed.table.set_index("date")[column]
        if columns and values.notna().any() and values.equals(columns[-1]):
            raise InputError(f"{files[0].name}: call the level {columns[-1].name} or {column}.")
        columns.append(values)
    if not columns:
        names = ", ".join(section.quantity.column for section in DRIVER_SOURCES.values())
        raise InputError(f"{files[0].name} needs a `date` column, and one or more of {names}.")
    return pd.concat(columns, axis=1, sort=True).reset_index()


def _read_rows(
    files: list[SourceFile], source: TableSource, as_of: date | None, last_year: int
) -> tuple[Rows, list[Finding], list[Expectation]]:
    section, essential = source.quantity.section, isinstance(source, DisplacementSource)
    pieces: list[Piece] = []
    failures, count = [], 0
    for number, file in enumerate(files):
        try:
            own = _read_file(file, source)
        except InputError as error:
            if essential:
                raise
            failures.append(error)
            continue
        for piece in own:
            piece.file_number = number
            count += len(piece.rows)
        check_rows(file.name, count)
        pieces += own
    if not pieces:
        raise failures[0]
    pa.default_memory_pool().release_unused()
    remarks = [Finding(section, "unusable file", "error", str(error)) for error in failures]
    remarks += dict.fromkeys(finding for piece in pieces for finding in piece.findings)
    until = datetime.combine(as_of + timedelta(days=1), time.min) if as_of else None
    rows = gather(pieces, source, until)
    remarks += plausibility.unstated_zone(rows, source)
    dated = plausibility.dates_in_range(rows, last_year, "error" if essential else "warning")
    rows = rows.keep((dated.measures >= dated.bounds[0]) & (dated.measures <= dated.bounds[1]))
    rows, expectations = merge(rows, source)
    return rows, _capped(remarks), [dated, *expectations]


def _read_file(file: SourceFile, source: TableSource) -> list[Piece]:
    if source.layout == "ncdc" and not source.sheet:
        source = source.model_copy(update={"sheet": source.quantity.ncdc_sheet})
    grids = open_grids(file, source)
    if isinstance(source, DisplacementSource) and source.layout == "ncdc":
        return read_ncdc(grids, source, file.name)
    sheets, failures = {}, []
    for grid in [grid for grid in grids if grid.head] or grids:
        try:
            sheets[grid.sheet] = read_pieces(find_header(grid, source), source, file.name)
        except NoSuchColumnError as error:
            if source.sheet or len(grids) == 1:
                raise
            failures.append(error)
    if not sheets:
        closest = max(failures, key=lambda error: "no column of dates" not in str(error))
        raise NoSuchColumnError(f"{closest} If the table is on another sheet, set `sheet`.")
    if len(sheets) > 1 and not source.sheet:
        raise InputError(
            f"{file.name} has such a table on each of the sheets {', '.join(map(str, sheets))}. "
            'Set `sheet` to one, or to a pattern such as "20*" to read several.'
        )
    return [piece for pieces in sheets.values() for piece in pieces]


def _capped(remarks: list[Finding]) -> list[Finding]:
    capped = []
    for check in dict.fromkeys(remark.check for remark in remarks):
        own = [remark for remark in remarks if remark.check == check]
        capped += own[-MOST_FINDINGS:]
        if (others := len(own) - MOST_FINDINGS) > 0:
            message = f"{others:,} more like these. The first: {own[0].message}"
            capped.append(replace(own[0], message=message))
    return capped
