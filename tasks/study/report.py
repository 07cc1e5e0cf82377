"""A study's report: one self-contained page, and the same content as a Prefect artifact."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from prefect import task

from slopecast import __version__
from slopecast.models.studies.papers import study_of
from slopecast.models.studies.result import Figure, Result, Table
from slopecast.storage.store.links import page_address
from slopecast.storage.store.store import Store
from slopecast.tasks.reports.artifacts import markdown_artifact, slug
from slopecast.tasks.reports.markdown import Link, escape, markdown_table, picture
from slopecast.tasks.reports.rendering import render_page
from slopecast.tasks.runtime.stage import TASK_OPTIONS

from .run import StudyRun

_INITIALS = ("rmse", "mae", "re", "tce", "tsi", "pfi", "ndvi", "mb", "tet")
_SPELLINGS = {word: word.upper() for word in _INITIALS} | {"r2": "R²", "percent": "%"}
_UNITS = {"mm", "ms", "s", "MB", "months", "weeks", "%"}


@task(name="report-study", **TASK_OPTIONS)
def report_study(store: Store, run: StudyRun) -> str:
    """Write the page, and return where it lies."""
    from .figures import draw

    pictures = {
        figure: draw(figure) for result in run.results.values() for figure in result.figures
    }
    name = report_name(run)
    store.write(name, render(run, pictures).encode())
    _create_artifact(run, pictures, page_address(store, name))
    return f"{store.url}/{name}"


def report_name(run: StudyRun) -> str:
    """A partial or quick run has its own page, so it never replaces that of a whole study."""
    is_whole = len(run.results) == len(study_of(run.paper).experiments)
    chosen = [] if is_whole else [experiment.name for experiment in run.results]
    parts = [run.paper, slug(run.subject.station), *chosen, *["quick"] * run.subject.quick]
    return f"reports/study-{'-'.join(parts)}.html"


def render(run: StudyRun, pictures: Mapping[Figure, bytes]) -> str:
    """The page as HTML, with each figure's PNG inside it."""
    return render_page(
        "study.html",
        cell=_cell,
        heading=_heading,
        is_numeric=pd.api.types.is_numeric_dtype,
        run=run,
        study=study_of(run.paper),
        dates=run.subject.record.dates,
        tables_of=_tables,
        pictures={figure: base64.b64encode(png).decode() for figure, png in pictures.items()},
        version=__version__,
    )


def _tables(result: Result) -> list[Table]:
    caption = "Scores. Skill is 1 − RMSE / the RMSE of no change."
    return [Table("scores", caption, result.scores)] * bool(len(result.scores)) + [*result.tables]


def _create_artifact(run: StudyRun, pictures: Mapping[Figure, bytes], address: str) -> None:
    """One artifact holds it all: the UI shows cards in no order, and would bury a summary."""
    key = f"{run.site.name}-{run.paper}-{run.subject.station}{'-quick' * run.subject.quick}"
    lines = [f"# {escape(run.title)}", f"**{Link('Open the report', address)}**"]
    for experiment, result in run.results.items():
        notes = [f"Not run: {result.not_run}"] if result.not_run else result.notes
        lines += [f"## {escape(experiment.title)}", *map(escape, notes)]
        for table in _tables(result):
            if table.shown:
                cells = table.rows.astype(object).map(_cell).rename(columns=_heading)
                lines += [escape(table.caption), markdown_table(cells)]
        for figure in result.figures:
            lines += [picture(pictures[figure], "image/png", figure.name), escape(figure.caption)]
    markdown_artifact(key, "\n\n".join(lines), study_of(run.paper).title)


def _heading(column: object) -> str:
    *words, last = (_SPELLINGS.get(word, word) for word in str(column).split("_"))
    return " ".join([*words, f"({last})" if words and last in _UNITS else last])


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if not isinstance(value, float | np.floating):
        return str(value)
    size = abs(float(value))
    if 0 < size < 1e-3:
        return f"{value:.1e}"
    return f"{value:.{3 if size < 1 else 2 if size < 100 else 1}f}"
