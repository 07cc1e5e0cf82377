"""Fetch, read and validate the monitoring tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial

import pandas as pd

from slopecast.models.findings import Finding, findings_table
from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.site.tables import DisplacementSource, TableSource
from slopecast.storage.sources.files import SourceFile
from slopecast.storage.sources.tables.clocks import latest_possible
from slopecast.storage.sources.tables.read import (
    Parsed,
    read_displacement,
    read_driver,
    unusable_driver,
)
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.stage import ChecksRef, FindingsRef, stage

from .fetch import fetch_files

# The files' digests stand for the path in a stage's key, since it may move, or hold credentials.
_NO_PATH = {"path": ""}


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
    validate = partial(
        validate_displacement, store, files, source.model_copy(update=_NO_PATH), as_of
    )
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
    validate = partial(
        validate_driver, store, name, files, fault, source.model_copy(update=_NO_PATH), as_of, clock
    )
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
    checks, findings = _check(parsed)
    if errors := [finding.message for finding in findings if finding.severity == "error"]:
        raise InputError(errors[0])
    return _stored(store, parsed, checks, findings, files)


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
    try:
        parsed = (
            unusable_driver(source, fault)
            if fault
            else read_driver(files, source, as_of, clock, latest)
        )
    except InputError as error:
        parsed = unusable_driver(source, str(error))
    checks, findings = _check(parsed)
    for index, finding in enumerate(findings):
        if finding.check in ("unusable source", "counter"):
            message = f"{finding.message} The run goes on without this driver."
            findings[index], parsed = (
                replace(finding, message=message),
                replace(parsed, table=parsed.table[:0]),
            )
    return _stored(store, parsed, checks, findings, files)


def _check(parsed: Parsed) -> tuple[pd.DataFrame, list[Finding]]:
    from .suites import run_suite

    return run_suite(parsed)


def _stored(
    store: Store,
    parsed: Parsed,
    checks: pd.DataFrame,
    findings: list[Finding],
    files: list[SourceFile],
) -> Validation:
    return Validation(
        table=store.put(parsed.table),
        findings=store.put(findings_table(findings)),
        checks=store.put(checks),
        files=store.put([file.model_dump() for file in files]),
        newest=store.put(parsed.newest.isoformat()),
    )
