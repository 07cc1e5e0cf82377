"""Stages from validated tables to the aligned record."""

from datetime import date, datetime

import pandas as pd

from slopecast.models.findings import Finding, Severity, findings_table
from slopecast.models.record.alignment import align, aligned_table, stopped_stations
from slopecast.models.record.drivers import Blank
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.models.record.screening import ACCEPTED, record_clock, screen
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.runtime.stage import stage


@stage
def screen_readings(store: Store, table: Ref, as_of: date | None) -> dict[str, object]:
    """Hold back suspect readings, and set the record's clock."""
    readings, findings = screen(store.get(table))
    start = readings["date"][readings["status"] == ACCEPTED].min()
    clock = record_clock(readings, as_of)
    return {
        "readings": readings,
        "findings": findings_table([*findings, *stopped_stations(readings, clock)]),
        "span": [start.isoformat(), clock.isoformat()],
    }


@stage
def align_record(
    store: Store,
    readings: Ref,
    drivers: dict[str, Ref],
    step: Step,
    clock: datetime,
    blank: Blank | None,
) -> dict[str, object]:
    """Put the readings and the drivers, given by column name, on the site's periods."""
    tables = {column: store.get(ref) for column, ref in drivers.items()}
    record = align(store.get(readings), tables, step, pd.Timestamp(clock), blank)
    given = [column for column, table in tables.items() if len(table)]
    return {
        "aligned": aligned_table(record),
        "closing_readings": record.readings,
        "period_drivers": record.drivers,
        "findings": findings_table(_uncovered_periods(record, given)),
    }


def load_record(store: Store, aligned: Outputs, step: Step) -> Record:
    return Record(
        step, store.get(aligned["closing_readings"]), store.get(aligned["period_drivers"])
    )


def _uncovered_periods(record: Record, columns: list[str]) -> list[Finding]:
    findings = []
    for column in columns:
        missing = record.drivers["date"][record.drivers[column].isna()]
        # NDVI reports its own gaps, and its newest month is always still to come.
        if len(missing) and column != "ndvi":
            at_origin = missing.index[-1] == len(record) - 1
            message = (
                f"{column} has too few readings in {len(missing)} of {len(record)} {record.step}s, "
                f"the last of which ends on {missing.iloc[-1]:%Y-%m-%d}. They count as unknown"
                f"{', and the forecast starts from one of them' if at_origin else ''}."
            )
            source = column.rpartition("_")[0]
            severity: Severity = "warning" if at_origin else "note"
            findings.append(Finding(source, "coverage", severity, message, None, missing.iloc[-1]))
    return findings
