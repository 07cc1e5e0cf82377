"""Figures and tables as pages and the command line write them."""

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
    """A table for a template, with every cell as text."""
    return {"head": list(head), "rows": [[str(cell) for cell in row] for row in rows]}


def day(time: Any) -> str:
    """The date, or a dash where there is none."""
    return BLANK if pd.isna(time) else f"{time:%Y-%m-%d}"


def moment(time: Any) -> str:
    """The day, and the time of day if there is one."""
    return f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def utc(time: datetime) -> str:
    """A time of the wall clock, which is kept in UTC."""
    return f"{time:%Y-%m-%d %H:%M} UTC"


def age(time: datetime, now: datetime) -> str:
    """How many calendar days ago, in words."""
    days = (now.date() - time.date()).days
    return "today" if days <= 0 else f"{count(days, 'day')} ago"


def number(value: float) -> str:
    """A rounded figure with a true minus sign, or a dash for NaN."""
    return BLANK if pd.isna(value) else figure(value).replace("-", "−")


def millimetres(value: float) -> str:
    """Signed movement, to a tenth of a millimetre at most."""
    return f"{value:+z,.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")


def percent(share: float) -> str:
    """A share of 1 in whole percent, or a dash for NaN."""
    return BLANK if pd.isna(share) else f"{share:z.0%}".replace("-", "−")


def chance(probability: float) -> str:
    """No forecast is certain, so the ends of the scale are not written as 0% and 100%."""
    if pd.isna(probability):
        return BLANK
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else percent(probability)


def count(total: int, noun: str) -> str:
    """Such as `1 day` or `1,200 days`."""
    return f"{total:,} {noun}{'' if total == 1 else 's'}"


def label(name: str) -> str:
    """A column's or a source's name in words."""
    words = name.removesuffix("_mm").removesuffix("_m").replace("_", " ")
    return _SOURCES.get(name, words[:1].upper() + words[1:])
