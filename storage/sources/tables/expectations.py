"""What is expected of a table, as data. Great Expectations judges it, in `tasks/ingest`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pandas as pd

from slopecast.models.findings import SET_ASIDE_CHECK, Finding, Severity

from .faults import FAULTS, LEFT_OUT, REPLACEMENTS, SET_ASIDE, State
from .rows import Rows

_MOST_FINDINGS = 10


@dataclass(frozen=True)
class Expectation:
    """One of Great Expectations' own, by its `type` and `arguments`, and what to say if it fails.

    `name` is its row in `checks`. Each unexpected row of `table` becomes a finding with this
    `check` and `severity`, whose `message` is filled in by `Rows.say`.
    """

    name: str
    table: pd.DataFrame
    type: str
    arguments: dict[str, Any]
    check: str
    severity: Severity
    message: str
    is_users: bool = False


def between(
    column: str, low: float | None = None, high: float | None = None
) -> tuple[str, dict[str, Any]]:
    """The type and arguments that expect a column's values to lie within bounds."""
    return "expect_column_values_to_be_between", {
        "column": column,
        "min_value": low,
        "max_value": high,
    }


def never(column: str, value: object) -> tuple[str, dict[str, Any]]:
    """The type and arguments that expect a column not to hold a value."""
    return "expect_column_values_to_not_be_in_set", {"column": column, "value_set": [value]}


def none_replaced(rows: Rows) -> list[Expectation]:
    """An expectation for each way in which one row gives way to another of its time."""
    return [
        Expectation(name, rows.table, *never("left_out", LEFT_OUT[state]), check, severity, message)
        for state, (name, check, severity, message) in REPLACEMENTS.items()
    ]


def none_faulty(rows: Rows) -> list[Expectation]:
    """An expectation for each reason to set a row aside, and one for values marked as missing."""
    return [
        *(
            Expectation(
                f"no row is set aside: {name}",
                rows.table,
                *never("set_aside", SET_ASIDE[state]),
                SET_ASIDE_CHECK,
                "warning",
                f"{message} The row is set aside.",
            )
            for state, (name, message) in FAULTS.items()
        ),
        Expectation(
            "no value is marked as missing",
            rows.table,
            *never("left_out", LEFT_OUT[State.MISSING]),
            "missing value",
            "note" if rows.source.missing else "warning",
            "{cell}: {text} means no reading.",
        ),
    ]


def has_values(values: pd.Series, otherwise: str) -> Expectation:
    """That a column holds any value. If not, the source is unusable, as `otherwise` says."""
    return Expectation(
        f"there are dated values of {values.name}",
        values.dropna().head().to_frame(),
        "expect_table_row_count_to_be_between",
        {"min_value": 1},
        "unusable source",
        "error",
        _literally(otherwise),
    )


def users_expectations(rows: Rows, columns: list[str]) -> Iterator[Expectation]:
    """Those in the site file, which see these columns of the rows that are used."""
    for stated in rows.source.expectations:
        stations = [
            name for name in rows.table["station"].array.categories if stated.concerns(name)
        ]
        wanted = rows.having(State.READ) & rows.table["station"].isin(stations)
        table = rows.table[columns] if wanted.all() else rows.table.loc[wanted, columns]
        yield Expectation(
            str(stated),
            # Dates are compared at speed only in nanoseconds, and only with times.
            table.astype({"date": "datetime64[ns]"}),
            stated.type,
            {
                name: pd.Timestamp(value) if isinstance(value, date) else value
                for name, value in (stated.model_extra or {}).items()
            },
            "expectation",
            "warning",
            _literally(f"`{stated}` in the site file is not met"),
            is_users=True,
        )


def capped(items: Sequence[Any], finding_of: Callable[[Any], Finding]) -> list[Finding]:
    """The findings of the last few items, which matter most, and a count of the others."""
    findings = [finding_of(item) for item in items[-_MOST_FINDINGS:]]
    if others := len(items) - len(findings):
        first = finding_of(items[0])
        message = f"{others:,} more like these. The first: {first.message}"
        findings.append(replace(first, message=message, station=None, date=None))
    return findings


def _literally(text: str) -> str:
    """A message without fields."""
    return text.replace("{", "{{").replace("}", "}}")
