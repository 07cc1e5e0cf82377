"""Stages from validated tables to the aligned record."""

from dataclasses import dataclass
from datetime import date, datetime

import pandas as pd

from slopecast.models.findings import Finding, Severity, findings_table
from slopecast.models.record.alignment import align, aligned_table, stopped_stations
from slopecast.models.record.drivers import DRIVERS, Blank
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.models.record.screening import ACCEPTED, record_clock, screen
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.runtime.stage import FindingsRef, PublishedRef, stage


@dataclass(frozen=True)
class Screening:
    readings: PublishedRef
    findings: FindingsRef
    # The time of the first accepted reading, and the record's clock.
    span: Ref


@dataclass(frozen=True)
class Alignment:
    aligned: PublishedRef
    # The two tables of a `Record`.
    closing_readings: Ref
    period_drivers: Ref
    findings: FindingsRef


@dataclass(frozen=True)
class Decomposition:
    components: PublishedRef


@stage
def screen_readings(store: Store, table: Ref, as_of: date | None) -> Screening:
    """Hold back suspect readings, and set the record's clock."""
    readings, findings = screen(store.get(table))
    start = readings["date"][readings["status"] == ACCEPTED].min()
    clock = record_clock(readings, as_of)
    return Screening(
        readings=store.put(readings),
        findings=store.put(findings_table([*findings, *stopped_stations(readings, clock)])),
        span=store.put([start.isoformat(), clock.isoformat()]),
    )


@stage
def align_record(
    store: Store,
    readings: Ref,
    drivers: dict[str, Ref],
    step: Step,
    clock: datetime,
    blank: Blank | None,
) -> Alignment:
    """Put the readings and the drivers, given by column name, on the site's periods."""
    series = {column: store.get(ref) for column, ref in drivers.items()}
    record = align(store.get(readings), series, step, pd.Timestamp(clock), blank)
    return Alignment(
        aligned=store.put(aligned_table(record)),
        closing_readings=store.put(record.readings),
        period_drivers=store.put(record.drivers),
        findings=store.put(findings_table(_uncovered_periods(record))),
    )


@stage
def decompose(store: Store, record: Record) -> Decomposition:
    """Split displacement into trend, periodic and random parts. No forecast reads these."""
    from slopecast.models.decomposition.table import components_table

    return Decomposition(store.put(components_table(record)))


def _uncovered_periods(record: Record) -> list[Finding]:
    """A finding for each driver with unknown periods. NDVI reports its own gaps."""
    findings = []
    for driver in (driver for driver in DRIVERS if driver.column in record.drivers):
        if len(missing := record.drivers["date"][record.drivers[driver.column].isna()]):
            at_origin, last = missing.index[-1] == len(record) - 1, missing.iloc[-1]
            message = (
                f"{driver.column} has too few readings in {len(missing)} of {len(record)} "
                f"{record.step}s, the last of which ends on {last:%Y-%m-%d}. They count as unknown"
                f"{', and the forecast starts from one of them' if at_origin else ''}."
            )
            severity: Severity = "warning" if at_origin else "note"
            findings.append(Finding(driver.name, "coverage", severity, message, None, last))
    return findings
