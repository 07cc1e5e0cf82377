"""From data frames to a forecast, with no site file, store or Prefect server."""

import warnings
from collections.abc import Sequence

import pandas as pd

from slopecast.models.evaluation.backtest import blocks, forecast_from_scratch, join_blocks
from slopecast.models.evaluation.scoring import FORECAST_COLUMNS, backtest_table
from slopecast.models.findings import Finding
from slopecast.models.forecasters.registry import DEFAULT_MODELS, ISSUED
from slopecast.models.issuing.issue import issue
from slopecast.models.record.alignment import align, stopped_stations
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.models.record.screening import record_clock, screen
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import Training
from slopecast.storage.site.tables import DRIVER_SOURCES, DisplacementSource
from slopecast.storage.sources.files import SourceFile
from slopecast.storage.sources.tables.read import Parsed, read_displacement, read_driver
from slopecast.tasks.runtime.workers import in_worker


def forecast(
    displacement: pd.DataFrame,
    *,
    step: Step = "month",
    horizon: int = 6,
    models: Sequence[str] = DEFAULT_MODELS,
    **drivers: pd.DataFrame,
) -> pd.DataFrame:
    """The `issued` rows of the `forecast` table, as a refresh of the same data gives them.

    `displacement` has date, station and displacement_mm. The drivers are `rainfall`,
    `reservoir_level` and `groundwater_level`, with the columns of their files. Findings are
    raised as warnings.
    """
    if unknown := drivers.keys() - DRIVER_SOURCES.keys():
        raise InputError(f"{min(unknown)} is no driver. Choose from {', '.join(DRIVER_SOURCES)}.")
    parsed = read_displacement(_as_file("displacement", displacement), DisplacementSource(path=""))
    readings, findings = screen(_checked("displacement", parsed))
    clock = record_clock(readings)
    _report([*findings, *stopped_stations(readings, clock)])
    tables = {}
    for name, frame in drivers.items():
        source = DRIVER_SOURCES[name](path="")
        parsed = read_driver(_as_file(name, frame), source, clock=clock)
        tables[source.quantity.column] = _checked(name, parsed)
    record = align(readings, tables, step, clock)
    rows = backtest_in_memory(record, Training(models=list(models)), horizon)
    latest = (rows["model"] == ISSUED) & (rows["origin"] == record.drivers["date"].max())
    return rows.loc[latest, FORECAST_COLUMNS].reset_index(drop=True)


def backtest_in_memory(record: Record, training: Training, horizon: int) -> pd.DataFrame:
    running = {
        model.name: {
            block: in_worker(forecast_from_scratch, record, model, block, horizon, training.seeds)
            for block in blocks(record, model)
        }
        for model in map(training.model, training.members)
    }
    members = {
        name: join_blocks(record, horizon, [(block, job.result()) for block, job in jobs.items()])
        for name, jobs in running.items()
    }
    return backtest_table(record, issue(record, members).forecasts)


def _as_file(name: str, frame: pd.DataFrame) -> list[SourceFile]:
    """So that a frame meets the same reader, and the same checks, as a file."""
    table = frame if frame.index.name is None else frame.reset_index()
    return [SourceFile.of(f"{name}.parquet", table.to_parquet(index=False))]


def _checked(name: str, parsed: Parsed) -> pd.DataFrame:
    _report(
        parsed.remarks + [found for each in parsed.expectations for found in each.findings(name)]
    )
    return parsed.table


def _report(findings: Sequence[Finding]) -> None:
    for finding in findings:
        if finding.severity == "error":
            raise InputError(finding.message)
        if finding.severity == "warning":
            warnings.warn(finding.message, stacklevel=3)
