"""Wording that the findings about NDVI share."""

from collections.abc import Sequence
from typing import Literal

from ...models.findings import Finding

_NAMED = 5


def finding(check: str, severity: Literal["error", "warning", "note"], message: str) -> Finding:
    return Finding("ndvi", check, severity, message)


def some_of(items: Sequence[object]) -> str:
    rest = f" and {len(items) - _NAMED} more" if len(items) > _NAMED else ""
    return ", ".join(map(str, items[:_NAMED])) + rest
