"""The main job: from a site's sources to its alert levels, forecast and bulletin."""

from contextlib import nullcontext
from typing import Any

from prefect import flow, get_run_logger
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run

from slopecast.storage.errors import RunError
from slopecast.storage.site.file import site_name
from slopecast.storage.store.lock import writing
from slopecast.tasks import pipeline, publish
from slopecast.tasks.alerts.levels import enrich_alerts
from slopecast.tasks.alerts.raising import is_overtaken, raise_and_publish
from slopecast.tasks.alerts.telling import log_level, record_failure, tell
from slopecast.tasks.forecast.issue import explain_forecast, score, verify
from slopecast.tasks.forecast.members import preload_models
from slopecast.tasks.forecast.scenarios import run_scenarios
from slopecast.tasks.ingest import align, fetch
from slopecast.tasks.reports.run import (
    report_bulletin,
    report_forecast,
    report_metrics,
    report_validation,
)

from .parameters import AsOf, SitePath, WaitForRest, open_run


def _run_name() -> str:
    name, as_of = site_name(flow_run.parameters["site"]), flow_run.parameters.get("as_of")
    return f"replay {name} as of {as_of}" if as_of else f"refresh {name}"


def _tell_of_failure(_flow: Any, run: FlowRun, state: State[Any]) -> None:
    if run.parameters.get("as_of"):
        return
    # In the error's own words, as the alert lane gives it, so that one fault is told once.
    error = getattr(state.data, "result", state.data)  # Prefect may have wrapped it.
    reason = str(error) if isinstance(error, RunError) else state.message or "It crashed."
    if store := record_failure(run.parameters["site"], reason, started_at=run.start_time):
        tell(store)


@flow(
    name="refresh",
    flow_run_name=_run_name,
    on_failure=[_tell_of_failure],
    on_crashed=[_tell_of_failure],
)
def refresh(site: SitePath, as_of: AsOf = None, wait_for_rest: WaitForRest = False) -> None:
    """Take a site's records through to its forecast, alert levels and bulletin."""
    settings, store = open_run(site, as_of)
    signature = fetch.look_at_sources(settings, site, wait_for_rest)
    raised = raise_and_publish(store, settings)
    readings = raised.readings
    if store.manifest().has_news:
        log_level(store, settings)
        tell(store)
        report_bulletin(store, settings)
    if readings.table != store.manifest().published.get("readings"):
        preload_models(settings)

    # A site's refreshes take turns from here on, so that each forecast is issued once.
    with nullcontext() if as_of else writing(store):
        if is_overtaken(raised.read_at, store.manifest().refresh_read_at):
            get_run_logger().info("A refresh that read the sources later has finished already.")
            return
        prepared = pipeline.align_with_drivers(store, settings, readings, settings.step)
        record, models = prepared.record, settings.training.members
        components = align.decompose(store, record)
        issued, members = pipeline.train_and_forecast(store, settings, record, models)
        scores = score(store, [issued.every_origin])
        explanations = explain_forecast(store, record, members)
        scenarios = run_scenarios(store, record, issued.forecast, settings.scenarios)
        alerts = enrich_alerts(store, raised.alerts, issued.every_origin, settings.step)
        issues = publish.issues_including(store, issued.forecast, prepared.provenance)
        verification = verify(store, record, issued.forecast, issues)

        results = readings, alerts, prepared, components, issued, scores, explanations, scenarios
        outputs = publish.with_bulletin(store, settings, *results, verification)
        publish.publish_refresh(store, settings, raised, outputs, issues, signature)
    tell(store)
    report_bulletin(store, settings)
    report_validation(store, settings, outputs)
    report_metrics(store, settings, outputs)
    report_forecast(store, settings, outputs)
    log_level(store, settings)
