"""Fetch, read and validate the monitoring tables."""

import io
from datetime import date, datetime
from typing import Any

import pandas as pd

from ..models.findings import findings_table
from ..storage.sources import SourceFile
from ..storage.store import Outputs, Store
from ..storage.tables.settings import DisplacementSource, TableSource
from .fetch import fetch_files
from .stage import stage


def load_displacement(store: Store, source: DisplacementSource, as_of: date | None) -> Outputs:
    return validate(store, "displacement", fetch_files("displacement", source.path), as_of)


def load_driver(
    store: Store, name: str, source: TableSource, as_of: date | None, clock: datetime
) -> Outputs:
    return validate(store, name, fetch_files(name, source.path), as_of)


@stage
def validate(store: Store, name: str, files: list[SourceFile], as_of: date | None) -> dict[str, Any]:
    table = pd.concat(pd.read_csv(io.BytesIO(f.content), parse_dates=["date"]) for f in files)
    if as_of:
        table = table[table["date"] < pd.Timestamp(as_of) + pd.Timedelta(days=1)]
    if name == "displacement":
        table = table[["date", "station", "displacement_mm"]].dropna()
        table = table.sort_values(["station", "date"]).assign(excluded=False, reset=False)
    elif name == "rainfall":
        table = table.assign(blank=table["rainfall_mm"].isna())
    return {
        "table": table,
        "findings": findings_table([]),
        "checks": pd.DataFrame(columns=["source", "expectation", "success", "unexpected_count"]),
        "files": [file.model_dump() for file in files],
    }
