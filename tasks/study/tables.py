"""Publish a run's tables. Each holds every station, and a run replaces only its own rows."""

import pandas as pd
from prefect import task

from slopecast.models.studies.plan import Experiment
from slopecast.storage.store.store import Outputs, Store
from slopecast.tasks.runtime.stage import TASK_OPTIONS

from .run import StudyRun

STUDY = "study"
_SCORES = ["protocol", "model", "seed", "rmse_mm", "mae_mm", "r2", "skill", "cases"]
_STUDY_COLUMNS = ["paper", "experiment", "protocol", "station", *_SCORES[1:], "setting", "quick"]


@task(name="publish-study", **TASK_OPTIONS)
def publish_tables(store: Store, run: StudyRun) -> Outputs:
    """Publish the `study` table, and each experiment's tables. The caller holds the lock."""
    published = store.manifest().published

    def stored(name: str) -> pd.DataFrame:
        is_stored = name in published and store.has(published[name])
        return store.get(published[name]) if is_stored else pd.DataFrame()

    station, quick = run.subject.station, run.subject.quick
    tables = {STUDY: stored(STUDY)}
    for experiment, result in run.results.items():
        labels = {"paper": run.paper, "experiment": experiment.name, "station": station}
        rows = _study_rows(result.scores).assign(**labels, quick=quick)
        tables[STUDY] = _replace(tables[STUDY], rows[_STUDY_COLUMNS], labels, quick)
        for name, rows in _experiment_tables(run, experiment, published).items():
            rows = rows.assign(station=station, quick=quick)
            rows = rows[["station", *rows.columns.drop("station")]]
            tables[name] = _replace(stored(name), rows, {"station": station}, quick)
    outputs = {name: store.put(table) for name, table in tables.items()}
    store.publish(STUDY, outputs)
    return outputs


def _experiment_tables(
    run: StudyRun, experiment: Experiment, published: Outputs
) -> dict[str, pd.DataFrame]:
    """An experiment's tables by name. One that it no longer makes is empty, to clear old rows."""
    result = run.results[experiment]
    made = {"scores": result.scores} if len(result.scores) else {}
    made |= {table.name: table.rows for table in result.tables}
    earlier = [name for name in published if name.startswith(run.table_name(experiment, ""))]
    return dict.fromkeys(earlier, pd.DataFrame()) | {
        run.table_name(experiment, name): rows for name, rows in made.items()
    }


def _study_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """The common columns, with an experiment's own folded into `setting`."""
    extra = scores.drop(columns=_SCORES, errors="ignore")
    settings = [
        ", ".join(f"{name}={value}" for name, value in row.items() if pd.notna(value))
        for _, row in extra.astype(object).iterrows()
    ]
    types = {"protocol": "str", "model": "str", "setting": "str", "seed": "Int64", "cases": "Int64"}
    return scores.reindex(columns=_SCORES).assign(setting=settings).astype(types)


def _replace(
    table: pd.DataFrame, rows: pd.DataFrame, labels: dict[str, str], quick: bool
) -> pd.DataFrame:
    """Put `rows` in place of those with these labels. Quick ones never displace full-size ones."""
    if table.empty:
        return rows
    replaced = table[list(labels)].eq(pd.Series(labels)).all(axis=1)
    if quick and not table["quick"][replaced].all():
        return table
    return pd.concat([table[~replaced], rows], ignore_index=True) if len(rows) else table[~replaced]
