"""The main job: from a site's sources to its alert levels, forecast and bulletin."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run

from slopecast.storage.site.file import site_name
from slopecast.storage.store.lock import writing
from slopecast.tasks import pipeline, publish
from slopecast.tasks.alerts.levels import enrich_alerts, raise_alerts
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
from slopecast.tasks.runtime.events import REFRESH_FAILED, announce

from .parameters import AsOf, SitePath, WaitForRest, open_run


def _announce_failure(_flow: Any, run: FlowRun, state: State[Any]) -> None:
    if not run.parameters.get("as_of"):
        announce(REFRESH_FAILED, site_name(run.parameters["site"]), {"reason": state.message})


@flow(
    name="refresh",
    flow_run_name=lambda: f"refresh {site_name(flow_run.parameters['site'])}",
    on_failure=[_announce_failure],
    on_crashed=[_announce_failure],
)
def refresh(site: SitePath, as_of: AsOf = None, wait_for_rest: WaitForRest = False) -> None:
    """Take a site's records through to its forecast, alert levels and bulletin."""
    settings, store = open_run(site, as_of)
    with writing(store):
        signature = fetch.look_at_sources(settings, site, wait_for_rest)
        readings = pipeline.read_and_screen(store, settings)
        if readings.table != store.manifest().published.get("readings"):
            preload_models(settings)
        raised = raise_alerts(store, readings.table, settings.step, readings.clock, settings.alerts)
        publish.publish_alerts(store, settings, raised, readings)

        prepared = pipeline.align_with_drivers(store, settings, readings, settings.step)
        record, models = prepared.record, settings.training.members
        components = align.decompose(store, record)
        issued, members = pipeline.train_and_forecast(store, settings, record, models)
        scores = score(store, [issued.every_origin])
        explanations = explain_forecast(store, record, members)
        scenarios = run_scenarios(store, record, issued.forecast, settings.scenarios)
        alerts = enrich_alerts(store, raised, issued.every_origin, settings.step)
        issues = publish.issues_including(store, issued.forecast, prepared.provenance)
        verification = verify(store, record, issued.forecast, issues)

        results = readings, alerts, prepared, components, issued, scores, explanations, scenarios
        outputs = publish.with_bulletin(store, settings, *results, verification)
        publish.publish_refresh(store, settings, outputs, issues, signature)
    report_bulletin(store, settings)
    report_validation(store, settings, outputs)
    report_metrics(store, settings, outputs)
    report_forecast(store, settings, outputs)
