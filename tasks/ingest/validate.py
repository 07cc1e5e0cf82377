"""Fetch, read and validate the monitoring tables."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import TypeVar

import pandas as pd

from slopecast.models.findings import Finding, findings_table
from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.site.tables import DisplacementSource, TableSource
from slopecast.storage.sources.files import SourceFile
from slopecast.storage.sources.tables.clocks import latest_possible
from slopecast.storage.sources.tables.read import (
    Parsed,
    empty_driver,
    read_displacement,
    read_driver,
)
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.stage import ChecksRef, FindingsRef, stage

from .fetch import fetch_files

Source = TypeVar("Source", bound=TableSource)


@dataclass(frozen=True)
class Validation:
    table: Ref
    findings: FindingsRef
    checks: ChecksRef
    # The name, size and digest of each file.
    files: Ref
    # The newest time in the files.
    newest: Ref


def load_displacement(store: Store, source: DisplacementSource, as_of: date | None) -> Validation:
    """Fetch and validate the displacement. An unusable table raises, and writes nothing."""
    if as_of and as_of > latest_possible(source.timezone).date():
        raise InputError(f"`--as-of` {as_of} is in the future. Give today or an earlier day.")
    files = fetch_files("displacement", source.path)
    validate = partial(validate_displacement, store, files, _placeless(source), as_of)
    return _by_the_clock(store, validate, source)


def load_driver(
    store: Store, name: str, source: TableSource, as_of: date | None, clock: datetime
) -> Validation:
    """The same for a driver, whose failure is an `error` finding and an empty table."""
    files, fault = [], None
    try:
        files = fetch_files(name, source.path)
    except (InputError, SourceUnavailableError) as error:
        fault = str(error)
    validate = partial(validate_driver, store, name, files, fault, _placeless(source), as_of, clock)
    return _by_the_clock(store, validate, source)


def _by_the_clock(
    store: Store, validate: Callable[[datetime], Validation], source: TableSource
) -> Validation:
    """The time enters the stage's key only while a row lies ahead of it, so others stay cached."""
    outputs, latest = validate(datetime.max), latest_possible(source.timezone)
    ahead = datetime.fromisoformat(store.get(outputs.newest)) > latest
    return validate(latest) if ahead else outputs


@stage
def validate_displacement(
    store: Store,
    files: list[SourceFile],
    source: DisplacementSource,
    as_of: date | None,
    latest: datetime,
) -> Validation:
    """Read the displacement files, and check them."""
    parsed = read_displacement(files, source, as_of, latest)
    checks, findings = _check(parsed, source)
    if parsed.table["set_aside"].notna().all():
        raise InputError(_no_values(files, as_of))
    return _outputs(store, parsed.table, findings, checks, files, parsed.newest)


@stage
def validate_driver(
    store: Store,
    name: str,
    files: list[SourceFile],
    fault: str | None,
    source: TableSource,
    as_of: date | None,
    clock: datetime,
    latest: datetime,
) -> Validation:
    """Read a driver's files, and check them."""
    parsed = Parsed(empty_driver(source), [], [])
    if not fault:
        try:
            parsed = read_driver(files, source, as_of, clock, latest)
        except InputError as error:
            fault = str(error)
    checks, findings = _check(parsed, source)
    table = parsed.table
    if any(finding.check == "counter" for finding in findings):
        table = empty_driver(source)
    elif table[source.quantity.column].isna().all():
        message = f"{fault or _no_values(files, as_of)} The run goes on without this driver."
        findings.insert(0, Finding(name, "unusable source", "error", message))
        table = empty_driver(source)
    return _outputs(store, table, findings, checks, files, parsed.newest)


def _check(parsed: Parsed, source: TableSource) -> tuple[pd.DataFrame, list[Finding]]:
    from .suites import run_suite

    quantity = source.quantity
    checks, findings = run_suite(
        quantity.section, parsed.table, quantity.column, parsed.expectations
    )
    return checks, parsed.remarks + findings


def _outputs(
    store: Store,
    table: pd.DataFrame,
    findings: list[Finding],
    checks: pd.DataFrame,
    files: list[SourceFile],
    newest: datetime,
) -> Validation:
    return Validation(
        table=store.put(table),
        findings=store.put(findings_table(findings)),
        checks=store.put(checks),
        files=store.put([file.model_dump() for file in files]),
        newest=store.put(newest.isoformat()),
    )


def _no_values(files: list[SourceFile], as_of: date | None) -> str:
    names = files[0].name + (f" and {len(files) - 1} more" if files[1:] else "")
    if as_of:
        return f"{names}: there is no reading to use up to {as_of}. Give a later `--as-of`."
    return f"{names}: there is no reading to use. Check the file, and the settings that read it."


def _placeless(source: Source) -> Source:
    """The files' digests stand for the path, which may move, or hold credentials."""
    return source.model_copy(update={"path": ""})
