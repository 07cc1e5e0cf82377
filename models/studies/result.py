"""What an experiment found, as plain data. All text is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """It is exported as `study_<paper>_<experiment>_<name>`."""

    name: str
    caption: str
    rows: pd.DataFrame
    # A long table, such as every forecast, is exported but left out of the report.
    shown: bool = True


@dataclass(frozen=True, eq=False)
class Series:
    """`x` holds dates, numbers or, for bars, names. A label has one colour in a whole figure."""

    label: str
    x: Any
    y: Any
    # `observed` is black points; `reference` a dashed line; a `band` runs from `y` to `upper`.
    kind: Literal["line", "observed", "reference", "bars", "band", "stack"] = "line"
    upper: Any = None


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    y_label: str
    series: Sequence[Series]
    x_label: str = ""


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 1


@dataclass(frozen=True, eq=False)
class Result:
    # Rows for the `study` table, from `scoring.score_table`. The report shows them first.
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    # What was found, what was shortened, and which parts were not run and why.
    notes: Sequence[str] = ()
    # Why the whole experiment was not run.
    not_run: str = ""
