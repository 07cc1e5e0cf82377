"""What a run has to tell its user about the data."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from typing import Literal

import pandas as pd

Severity = Literal["error", "warning", "note"]
# The check of every finding on a row that could not be used.
SET_ASIDE_CHECK = "set aside"
_NAMED = 5
# Readings that were not used could have changed a level, so whoever sees a level is told of them.
_UNUSED_READINGS = ("unread station", SET_ASIDE_CHECK)
_UNUSED_SHOWN = 4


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


def unused_readings(findings: pd.DataFrame) -> list[str]:
    """The messages on stations that were not read and on rows that were set aside.

    Those on displacement come first, then the newest. Beyond a few, the rest are counted.
    """
    unused = findings[findings["check"].isin(_UNUSED_READINGS)]
    unused = unused.assign(
        of_driver=unused["source"] != "displacement",
        rank=unused["check"].map(_UNUSED_READINGS.index),
    ).sort_values(["of_driver", "rank", "date"], ascending=[True, True, False])
    messages: list[str] = unused["message"].tolist()
    if (others := len(messages) - _UNUSED_SHOWN) > 1:
        return [*messages[:_UNUSED_SHOWN], f"{others} more are in the `findings` table."]
    return messages


def some_of(items: Sequence[object]) -> str:
    """The first few, for a message, and a count of the others."""
    rest = f" and {len(items) - _NAMED} more" if len(items) > _NAMED else ""
    return ", ".join(map(str, items[:_NAMED])) + rest
