"""Run a paper's experiments on one station."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from slopecast.models.studies.papers import Paper
from slopecast.tasks import pipeline
from slopecast.tasks.study.experiments import (
    choose_experiments,
    choose_subject,
    evaluate_plans,
    plan_experiments,
    train_plans,
    with_centred_ndvi,
)
from slopecast.tasks.study.report import report_study
from slopecast.tasks.study.run import StudyRun
from slopecast.tasks.study.tables import publish_tables

from .parameters import SitePath, open_run


@flow(name="study", flow_run_name="study {paper} {site}")
def study(
    site: SitePath,
    paper: Annotated[Paper, Field(description="Whose experiments to run.")],
    station: Annotated[
        str | None, Field(description="By default, the station that was read in the most months.")
    ] = None,
    only: Annotated[
        str | None, Field(description="Run only these experiments, with commas between them.")
    ] = None,
    quick: Annotated[bool, Field(description="Use small networks, to try the study out.")] = False,
) -> str:
    """Run a paper's experiments on one station, and return the path of the report."""
    settings, store = open_run(site)
    experiments = choose_experiments(paper, only)
    readings = pipeline.read_and_screen(store, settings)
    prepared = pipeline.align_with_drivers(store, settings, readings, "month")
    record = with_centred_ndvi(store, prepared.record, prepared.centred_ndvi)
    subject = choose_subject(settings.name, record, station, quick)
    trained = train_plans(store, plan_experiments(experiments, subject))
    run = StudyRun(settings, paper, subject, evaluate_plans(experiments, subject, trained))
    # Two studies add their rows to the same tables.
    with store.lock("study"):
        publish_tables(store, run)
        return report_study(store, run)
