"""What a run has to tell its user about the data."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from typing import Literal

import pandas as pd

Severity = Literal["error", "warning", "note"]
_NAMED = 5


@dataclass(frozen=True)
class Finding:
    """One remark, whose message names the place and, where there is one, the remedy.

    An `error` is a source that the run had to do without. A `warning` may affect the results.
    """

    source: str
    check: str
    severity: Severity
    message: str
    station: str | None = None
    date: datetime | None = None


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    columns = [field.name for field in fields(Finding)]
    table = pd.DataFrame([astuple(finding) for finding in findings], columns=columns)
    return table.astype(dict.fromkeys(columns, "str") | {"date": "datetime64[us]"})


def some_of(items: Sequence[object]) -> str:
    """The first few, for a message, and a count of the others."""
    rest = f" and {len(items) - _NAMED} more" if len(items) > _NAMED else ""
    return ", ".join(map(str, items[:_NAMED])) + rest
