"""Read a source's files into one tidy table, with what is expected of it."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa

from slopecast.models.findings import Finding, Severity
from slopecast.models.record.drivers import RAINFALL
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import (
    DRIVER_SOURCES,
    DisplacementSource,
    GroundwaterSource,
    RainfallSource,
    TableFormat,
    TableSource,
)
from slopecast.storage.sources.files import SourceFile

from . import plausibility, verdicts
from .clocks import latest_possible
from .expectations import MOST_FINDINGS, Expectation
from .faults import State
from .grids import check_rows, open_grids
from .headers import NoSuchColumnError, find_header
from .instruments import cumulative_displacement, rain_from_counter
from .merging import Rows, gather, merge
from .ncdc import read_ncdc
from .rows import Piece, read_pieces
from .stations import newcomers, unmatched_names


@dataclass(frozen=True)
class Parsed:
    """A table, and what is said of it. The caller must check `expectations`."""

    table: pd.DataFrame
    remarks: list[Finding]
    expectations: list[Expectation]
    # The newest time in the files. Once the clock has passed it, the clock changes nothing here.
    newest: datetime = datetime.min


def read_displacement(
    files: list[SourceFile],
    source: DisplacementSource,
    as_of: date | None = None,
    latest: datetime | None = None,
) -> Parsed:
    """Columns date, station, displacement_mm, set_aside, reset and oriented, and any axes.

    The rows are ordered by station and date. `set_aside` is null, or the reason why the row is
    not to be used. Rows after the local time `latest`, by default now, are in the future.
    """
    rows, parsed = _read_rows(files, source, as_of, latest)
    verdicts.mark_excluded(rows, source)
    verdicts.mark_codes(rows, source)
    verdicts.mark_too_far(rows, source)
    expectations = [*parsed.expectations, *verdicts.account_for(rows, source)]
    states = rows.table["state"]
    read = states == State.READ
    if source.holds_amounts:
        expectations.append(plausibility.no_increment_lost(rows, read))
    counted = read | (states == State.EXCLUDED)
    expectations.append(plausibility.stations_are_read(rows.table["station"], counted))
    expectations += plausibility.continuity(rows.keep(counted), source, None)
    remarks = unmatched_names(list(rows.table["station"].array.categories), source)
    table, findings = cumulative_displacement(
        rows.keep(read | (states >= State.CODE)).table, source
    )
    if (undirected := table["set_aside"].isna() & ~table["oriented"]).any():
        expectations.append(
            plausibility.moves_downslope(table if undirected.all() else table[undirected])
        )
    remarks = parsed.remarks + _capped(remarks) + findings[:MOST_FINDINGS]
    return Parsed(table, remarks, expectations, parsed.newest)


def read_driver(
    files: list[SourceFile],
    source: TableSource,
    as_of: date | None = None,
    clock: datetime | None = None,
    latest: datetime | None = None,
) -> Parsed:
    """Columns date and the driver's own, and `blank` for rain. A value set aside is NaN."""
    rows, parsed = _read_rows(files, source, as_of, latest)
    verdicts.mark_codes(rows, source)
    expectations = parsed.expectations
    read = (rows.table["state"] == State.READ).to_numpy()
    values = rows.table.set_index("date")["value"][read]
    if isinstance(source, RainfallSource) and source.values == "totals":
        values = rain_from_counter(values.where(values >= 0)).mask(values < 0, values)
    elif isinstance(source, RainfallSource) and not source.values:
        expectations.append(plausibility.is_no_counter(values))
    elif isinstance(source, GroundwaterSource) and source.values == "depths":
        values = source.ground_level_m - values
    rows.table.loc[read, "value"] = values.to_numpy()
    low, high = source.quantity.limits
    rows.mark(
        read & ((rows.table["value"] < low) | (rows.table["value"] > high)), State.OUT_OF_RANGE
    )
    expectations += verdicts.account_for(rows, source)

    placed = rows.table[rows.table["state"] < State.NAMELESS].drop_duplicates("date")
    placed["value"] = placed["value"].where(placed["state"] == State.READ)
    table = pd.DataFrame({"date": placed["date"], source.quantity.column: placed["value"]})
    taken = placed["value"].notna()
    if isinstance(source, RainfallSource):
        table["blank"] = (placed["state"] == State.BLANK) & source.holds_amounts
        # Whether a blank is dry is settled later, so it is no gap unless declared missing.
        taken |= table["blank"] & (source.blank != "missing")
    expectations += plausibility.continuity(Rows(placed[taken], rows.pieces), source, clock)
    return replace(parsed, table=table.reset_index(drop=True), expectations=expectations)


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
            parsed = read_driver(files, source, latest=datetime.max)
        except NoSuchColumnError:
            continue
        for expectation in parsed.expectations:
            if expectation.check in ("set aside", "duplicate"):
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
    if columns[1:] and form and (form.unit or form.scale != 1):
        raise InputError(
            f"{files[0].name} holds several drivers, which one `unit` or `scale` cannot serve. "
            "Give each its unit in its header, as in `rainfall_mm`."
        )
    return pd.concat(columns, axis=1, sort=True).reset_index()


def _read_rows(
    files: list[SourceFile], source: TableSource, as_of: date | None, latest: datetime | None
) -> tuple[Rows, Parsed]:
    section, essential = source.quantity.section, isinstance(source, DisplacementSource)
    pieces: list[Piece] = []
    failures, count = [], 0
    for number, file in enumerate(files):
        try:
            own = _read_file(file, source)
        except InputError as error:
            failures.append(error)
            continue
        for piece in own:
            piece.file_number = number
            count += len(piece.rows)
        check_rows(file.name, count)
        pieces += own
    if failures and not count:
        raise failures[0]
    pa.default_memory_pool().release_unused()
    kind: tuple[str, Severity] = (
        ("set aside", "warning") if essential else ("unusable file", "error")
    )
    remarks = [
        Finding(section, *kind, f"{error} The run goes on without this file.") for error in failures
    ]
    remarks += dict.fromkeys(finding for piece in pieces for finding in piece.findings)
    until = datetime.combine(as_of + timedelta(days=1), time.min) if as_of else None
    rows = gather(pieces, source, until)
    remarks += plausibility.unstated_zone(rows, source)
    rows, newest = verdicts.mark_misdated(rows, latest or latest_possible(source.timezone))
    start = rows.table["date"][rows.table["state"] == State.READ].min()
    if pd.notna(start):
        remarks += newcomers([each for piece in pieces for each in piece.unread], start, until)
    rows, expectations = merge(rows, source)
    return rows, Parsed(pd.DataFrame(), _capped(remarks), expectations, newest)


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
