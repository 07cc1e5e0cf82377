"""Figures and tables as the bulletin writes them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, TypedDict

import pandas as pd

from slopecast.models.alerts.reasons import figure

BLANK = "–"
_SOURCES = {"ndvi": "NDVI", "latest_ndvi": "NDVI"}


class Table(TypedDict):
    head: list[str]
    rows: list[list[str]]


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    return {"head": list(head), "rows": [[str(cell) for cell in row] for row in rows]}


def day(time: Any) -> str:
    return BLANK if pd.isna(time) else f"{time:%Y-%m-%d}"


def moment(time: Any) -> str:
    """The day, and the time of day if there is one."""
    return f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def age(time: datetime, now: datetime) -> str:
    days = (now.date() - time.date()).days
    return "today" if days <= 0 else f"{count(days, 'day')} ago"


def number(value: float) -> str:
    return BLANK if pd.isna(value) else figure(value).replace("-", "−")


def millimetres(value: float) -> str:
    """Signed movement, to a tenth of a millimetre at most."""
    return f"{value:+z,.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")


def percent(share: float) -> str:
    return BLANK if pd.isna(share) else f"{share:z.0%}".replace("-", "−")


def chance(probability: float | None) -> str:
    """No forecast is certain, so the ends of the scale are not written as 0% and 100%."""
    if probability is None:
        return BLANK
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else percent(probability)


def count(total: int, noun: str) -> str:
    return f"{total:,} {noun}{'' if total == 1 else 's'}"


def label(name: str) -> str:
    """A column's or a source's name in words."""
    words = name.removesuffix("_mm").removesuffix("_m").replace("_", " ")
    return _SOURCES.get(name, words[:1].upper() + words[1:])
