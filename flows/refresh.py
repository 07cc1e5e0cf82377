"""The main job."""

from datetime import UTC, datetime
from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run
from pydantic import Field

from slopecast.storage.site.file import open_site, site_name
from slopecast.storage.store.lock import writing
from slopecast.tasks.alerts.levels import enrich_alerts, raise_alerts
from slopecast.tasks.forecast.issue import explain_models, score
from slopecast.tasks.forecast.members import load_models
from slopecast.tasks.forecast.scenarios import run_scenarios
from slopecast.tasks.forecast.verify import verify
from slopecast.tasks.ingest.decompose import decompose
from slopecast.tasks.ingest.landing import look_at_sources
from slopecast.tasks.publish import (
    ALERT_TABLES,
    previous_refresh,
    publish_alerts,
    publish_refresh,
    show_bulletin,
    with_issue,
)
from slopecast.tasks.reports.bulletin.write import write_bulletin
from slopecast.tasks.reports.run import report_forecast, report_metrics, report_validation
from slopecast.tasks.runtime.events import REFRESH_FAILED, announce

from .backtest import forecasting_stages
from .parameters import AsOf, SitePath
from .prepare import alignment_stages, reading_stages


def _run_name() -> str:
    return f"refresh {site_name(flow_run.parameters['site'])}"


def _announce_failure(_flow: Any, run: FlowRun, state: State[Any]) -> None:
    if not run.parameters.get("as_of"):
        announce(REFRESH_FAILED, site_name(run.parameters["site"]), {"reason": state.message})


@flow(
    name="refresh",
    flow_run_name=_run_name,
    on_failure=[_announce_failure],
    on_crashed=[_announce_failure],
)
def refresh(
    site: SitePath,
    as_of: AsOf = None,
    wait_for_rest: Annotated[
        bool, Field(description="Wait while a source file is still being written.")
    ] = False,
) -> None:
    """Take a site's records through to its forecast, alert levels and bulletin."""
    settings, store = open_site(site, as_of)
    step = settings.step
    with writing(store):
        signature = look_at_sources(settings, site, wait_for_rest)
        screened = reading_stages(settings, store)
        results, readings = screened.results, screened.results.outputs["readings"]
        if readings != store.manifest().published.get("readings"):
            load_models(settings.training)

        raised = raise_alerts(store, readings, step, screened.clock, settings.alerts)
        results.add(raised, *ALERT_TABLES)
        if publish_alerts(store, settings, raised, readings):
            # Should training fail, the bulletin must not go on showing the old level.
            early = results.complete(settings)
            previous = previous_refresh(store, early)
            show_bulletin(
                store, write_bulletin(store, settings, early, previous, datetime.now(UTC))
            )

        prepared = alignment_stages(settings, screened, step)
        record = prepared.record
        results.add(decompose(store, record), "components")

        issued, served = forecasting_stages(settings, store, record, settings.training.members)
        forecast = results.add(issued, "forecast", "weights")["forecast"]
        results.add(score(store, [issued["backtest"]], None, None), "backtest", "metrics")
        results.add(explain_models(store, record, served), "explanations")
        results.add(run_scenarios(store, record, forecast, settings.scenarios), "scenarios")
        results.add(enrich_alerts(store, raised, issued["backtest"], step), *ALERT_TABLES)

        now = datetime.now(UTC)
        issues = with_issue(store, forecast, prepared.aligned | results.inputs(settings), now)
        results.add(verify(store, record, forecast, issues), "verification", "verification_metrics")

        outputs = results.complete(settings)
        outputs |= write_bulletin(store, settings, outputs, previous_refresh(store, outputs), now)
        publish_refresh(store, settings, outputs, issues, signature, now)
    report_validation(store, settings, outputs)
    report_metrics(store, settings, outputs)
    report_forecast(store, settings, outputs)
