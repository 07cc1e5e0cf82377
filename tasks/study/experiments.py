"""Plan, train and evaluate a paper's experiments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from prefect import task

from slopecast.models.forecasters.fit import Fit
from slopecast.models.record.drivers import NDVI
from slopecast.models.record.record import Record
from slopecast.models.studies.papers import Paper, evaluated, planned, study_of
from slopecast.models.studies.plan import Experiment, Subject, TrainedFit
from slopecast.models.studies.result import Result
from slopecast.storage.errors import InputError
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.forecast.train import train
from slopecast.tasks.runtime.stage import TASK_OPTIONS
from slopecast.tasks.runtime.workers import in_worker

# An experiment's fits by label, or the result that says why it cannot run.
PlannedFits = Mapping[Any, Fit] | Result


def choose_experiments(paper: Paper, only: str | None) -> list[Experiment]:
    """All of a paper's experiments, or those named, with commas between them."""
    known = {experiment.name: experiment for experiment in study_of(paper).experiments}
    names = [name.strip() for name in only.split(",")] if only else list(known)
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"The {paper} study has no experiment `{unknown[0]}`. Choose from {', '.join(known)}."
        )
    return [experiment for name, experiment in known.items() if name in names]


def with_centred_ndvi(store: Store, record: Record, centred: Ref | None) -> Record:
    """As the paper reconstructs it. Only the retrospective protocol reads a month's own NDVI."""
    if not centred:
        return record
    months = store.get(centred).set_index("date")[NDVI].reindex(record.drivers["date"])
    return replace(record, drivers=record.drivers.assign(**{NDVI: months.to_numpy()}))


def choose_subject(site: str, record: Record, station: str | None, quick: bool) -> Subject:
    """The named station, or else the one that was read in the most months."""
    if not len(record) or not (history := record.at(-1)).stations:
        raise InputError(f"{site} has no whole month of readings yet. Study it once it has.")
    if station is None:
        station = history.stations[np.isfinite(history.displacement_mm).sum(axis=0).argmax()]
    if station not in history.stations:
        stations = ", ".join(history.stations)
        raise InputError(f"{site} has no readings of station `{station}`. Choose from {stations}.")
    return Subject(record, station, quick, perf_counter)


@task(name="plan", **TASK_OPTIONS)
def plan_experiments(experiments: Sequence[Experiment], subject: Subject) -> list[PlannedFits]:
    """The fits that each experiment needs."""
    futures = [in_worker(planned, experiment, subject) for experiment in experiments]
    return [future.result() for future in futures]


def train_plans(
    store: Store, plans: Sequence[PlannedFits]
) -> list[Mapping[Any, TrainedFit] | Result]:
    """Train every plan's fits together, so that the cores stay busy and equal fits run once."""
    fits = [fit for plan in plans if not isinstance(plan, Result) for fit in plan.values()]
    trained = {
        fit: TrainedFit(fit, store.get(outputs.seconds), partial(store.get, outputs.weights))
        for fit, outputs in zip(fits, train(store, fits), strict=True)
    }
    return [
        plan if isinstance(plan, Result) else {label: trained[fit] for label, fit in plan.items()}
        for plan in plans
    ]


def evaluate_plans(
    experiments: Sequence[Experiment],
    subject: Subject,
    trained: Sequence[Mapping[Any, TrainedFit] | Result],
) -> dict[Experiment, Result]:
    """Each experiment's result, from its trained fits."""
    futures = {
        experiment: evaluate.with_options(task_run_name=f"evaluate {experiment.name}").submit(
            partial(evaluated, experiment, subject, fits)
        )
        for experiment, fits in zip(experiments, trained, strict=True)
    }
    return {experiment: future.result() for experiment, future in futures.items()}


@task(name="evaluate", **TASK_OPTIONS)
def evaluate(work: partial[Result]) -> Result:
    """Evaluate one experiment in a worker process."""
    # Wrapped, since Prefect would otherwise walk through every array of every fit.
    return in_worker(work).result()
