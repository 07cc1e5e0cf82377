"""What an experiment found, as plain data. All text is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

# `observed` is black points; `reference` a dashed line; a `band` runs from `y` to `upper`.
SeriesKind = Literal["line", "observed", "reference", "bars", "band", "stack"]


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
    kind: SeriesKind = "line"
    upper: Any = None


def series_by(
    rows: pd.DataFrame, label: str, x: str, y: str, kind: SeriesKind = "line"
) -> list[Series]:
    """One series of the columns `x` and `y` for each value in the column `label`."""
    groups = rows.groupby(label, sort=False)
    return [Series(str(name), group[x], group[y], kind) for name, group in groups]


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes."""

    title: str
    y_label: str
    series: Sequence[Series]
    x_label: str = ""


@dataclass(frozen=True, eq=False)
class Figure:
    """Panels in a grid, filled row by row."""

    name: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 2


@dataclass(frozen=True, eq=False)
class Result:
    """All that one experiment adds to the report and to the published tables."""

    # Rows for the `study` table, from `scoring.score_table`. The report shows them first.
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    # What was found, what was shortened, and which parts were not run and why.
    notes: Sequence[str] = ()
    # Why the whole experiment was not run.
    not_run: str = ""
