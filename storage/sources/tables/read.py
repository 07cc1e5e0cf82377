"""Read a source's files into one tidy table, with what is expected of it."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from slopecast.models.findings import SET_ASIDE_CHECK, Finding, Severity
from slopecast.models.record.screening import AXES
from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT
from slopecast.storage.site.tables import (
    DRIVER_SOURCES,
    DisplacementSource,
    RainfallSource,
    TableFormat,
    TableSource,
)
from slopecast.storage.sources.files import SourceFile

from . import plausibility, verdicts
from .clocks import latest_possible
from .expectations import (
    Expectation,
    has_values,
    none_faulty,
    none_replaced,
    users_expectations,
)
from .faults import FAULTS, LEFT_OUT, PLACED, SET_ASIDE, State
from .headers import NoSuchColumnError
from .instruments import add_displacement, convert_driver
from .readers import read_file
from .rows import Rows, gather, merge
from .sheets import check_row_limit
from .stations import newcomers, unmatched_names


@dataclass(frozen=True)
class Parsed:
    """A tidy table, and all that is needed to validate it."""

    table: pd.DataFrame
    rows: Rows  # Every row of the files, used or not.
    remarks: list[Finding]  # About whole files, columns and settings.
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

    The rows are ordered by station and date, and end with the day `as_of`. `set_aside` is null,
    or the reason why the row is not to be used. Rows after the local time `latest`, by default
    now, are in the future. A table that is in doubt as a whole raises an `InputError`.
    """
    rows, remarks, newest = _read_rows(files, source, as_of, latest)
    verdicts.mark_excluded(rows, source)
    verdicts.accept_true_codes(rows)
    verdicts.mark_too_far(rows, source)
    remarks += add_displacement(rows, source)
    read, counted = rows.having(State.READ), rows.having(State.READ, State.EXCLUDED)
    expectations = _basic_expectations(rows, files, as_of) + none_faulty(rows)
    expectations += [plausibility.no_increment_lost(rows)] if source.holds_amounts else []
    expectations += [
        plausibility.stations_are_read(rows, counted),
        *plausibility.continuity(rows, counted),
    ]
    if (unoriented := read & ~rows.table["oriented"].to_numpy()).any():
        expectations.append(plausibility.moves_downslope(rows, unoriented))
    axes = [axis for axis in AXES if axis in rows.table]
    expectations += users_expectations(rows, ["date", "station", DISPLACEMENT, *axes])

    table = rows.table[["date", "station", DISPLACEMENT, "set_aside", "reset", "oriented", *axes]]
    listed = rows.having(State.READ, *SET_ASIDE)
    table = table if listed.all() else table[listed].reset_index(drop=True)
    table["station"] = table["station"].cat.remove_unused_categories()
    return Parsed(table, rows, remarks, expectations, newest)


def read_driver(
    files: list[SourceFile],
    source: TableSource,
    as_of: date | None = None,
    clock: datetime | None = None,
    latest: datetime | None = None,
) -> Parsed:
    """Columns date and the driver's own, NaN where set aside, and `blank` for rain.

    `clock` is the newest displacement's time, which the driver should keep up with. The rest is
    as for `read_displacement`.
    """
    rows, remarks, newest = _read_rows(files, source, as_of, latest)
    verdicts.accept_true_codes(rows)
    counter = (
        [plausibility.is_no_counter(rows)]
        if isinstance(source, RainfallSource) and not source.values
        else []
    )
    convert_driver(rows)
    counted = rows.table[source.quantity.column].notna().to_numpy()
    if isinstance(source, RainfallSource):
        rows.table["blank"] = blank = rows.having(State.BLANK) & source.holds_amounts
        # Whether a blank is dry is settled later, so it is no gap unless declared missing.
        counted = counted | (blank & (source.blank != "missing"))
    expectations = _basic_expectations(rows, files, as_of) + counter + none_faulty(rows)
    expectations += plausibility.continuity(rows, counted)
    if clock is not None and counted.sum() > 1:
        expectations.append(plausibility.is_fresh(rows, counted, clock))
    expectations += users_expectations(rows, ["date", source.quantity.column])
    table = rows.table.loc[rows.having(*PLACED), _driver_columns(source)]
    return Parsed(
        table.drop_duplicates("date", ignore_index=True), rows, remarks, expectations, newest
    )


def unusable_driver(source: TableSource, reason: str) -> Parsed:
    """An empty table with a driver's columns, which fails validation for this reason."""
    types = {"date": "datetime64[us]", source.quantity.column: "float64", "blank": "bool"}
    table = pd.DataFrame(columns=list(types)).astype(types)[_driver_columns(source)]
    return Parsed(
        table, Rows(table, [], source), [], [has_values(table[source.quantity.column], reason)]
    )


def read_scenario(files: list[SourceFile], form: TableFormat | None = None) -> pd.DataFrame:
    """Dates, with whichever drivers' columns the files have. A blank is NaN; a fault is refused."""
    settings = form.model_dump(include=set(TableFormat.model_fields)) if form else {"path": ""}
    columns: list[pd.Series] = []
    for section in DRIVER_SOURCES.values():
        try:
            parsed = read_driver(files, section(**settings), latest=datetime.max)
        except NoSuchColumnError:
            continue
        faulty = parsed.rows.table[parsed.rows.having(*FAULTS)].head(1)
        faults = [parsed.rows.say(FAULTS[row["state"]][1], row) for _, row in faulty.iterrows()] + [
            remark.message
            for remark in parsed.remarks
            if remark.severity != "note" and remark.check not in ("unit", "time zone")
        ]
        if faults:
            raise InputError(faults[0])
        values = parsed.table.set_index("date")[section.quantity.column]
        if columns and values.notna().any() and values.equals(columns[-1]):
            raise InputError(
                f"{files[0].name}: call the level {columns[-1].name} or {values.name}."
            )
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


def _driver_columns(source: TableSource) -> list[str]:
    return [
        "date",
        source.quantity.column,
        *(["blank"] if isinstance(source, RainfallSource) else []),
    ]


def _read_rows(
    files: list[SourceFile], source: TableSource, as_of: date | None, latest: datetime | None
) -> tuple[Rows, list[Finding], datetime]:
    """The files' rows, merged; the remarks on them; and their newest time."""
    by_file, failures, count = [], [], 0
    for file in files:
        try:
            by_file.append(read_file(file, source))
            count += sum(len(channel.rows) for channel in by_file[-1])
        except InputError as error:
            failures.append(error)
        check_row_limit(file.name, count)
    channels = [channel for found in by_file for channel in found]
    if failures and not count:
        raise failures[0]
    pa.default_memory_pool().release_unused()  # Arrow would keep 150 MB of ten million cells.

    until = datetime.combine(as_of + timedelta(days=1), time.min) if as_of else None
    rows, unread = gather(channels, source, until)
    newest = verdicts.mark_misdated(rows, latest or latest_possible(source.timezone))
    # Readings that are lost belong on the first screen, where `set aside` is shown.
    kind: tuple[str, Severity] = (
        (SET_ASIDE_CHECK, "warning")
        if isinstance(source, DisplacementSource)
        else ("unusable file", "error")
    )
    remarks = [
        Finding(source.quantity.section, *kind, f"{error} The run goes on without this file.")
        for error in failures
    ]
    remarks += [finding for channel in channels for finding in channel.findings]
    remarks += plausibility.unstated_zone(rows)
    if isinstance(source, DisplacementSource):
        start = rows.table["date"][rows.having(State.READ)].min() if unread else datetime.max
        remarks += newcomers(unread, source, start, until)
        remarks += unmatched_names(list(rows.table["station"].array.categories), source)
    merge(rows, np.arange(len(by_file)).repeat(list(map(len, by_file))))
    return rows, remarks, newest


def _basic_expectations(
    rows: Rows, files: list[SourceFile], as_of: date | None
) -> list[Expectation]:
    """Those of every table, once each row's state is final."""
    verdicts.refuse_if_mostly_bad(rows)
    rows.table["set_aside"], rows.table["left_out"] = rows.labels(SET_ASIDE), rows.labels(LEFT_OUT)
    names = files[0].name + (f" and {len(files) - 1} more" if files[1:] else "")
    remedy = (
        f" up to {as_of}. Give a later `--as-of`."
        if as_of
        else ". Check the file, and the settings that read it."
    )
    values = rows.table[rows.source.quantity.column].where(rows.having(State.READ))
    return [
        has_values(values, f"{names}: there is no reading to use{remedy}"),
        plausibility.in_order(rows),
        *none_replaced(rows),
    ]
