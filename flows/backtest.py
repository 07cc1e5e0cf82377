"""Scores from rolling origins."""

from datetime import date
from typing import Annotated

from prefect import flow
from pydantic import Field

from slopecast.tasks import pipeline
from slopecast.tasks.forecast.issue import score
from slopecast.tasks.forecast.members import preload_models
from slopecast.tasks.reports.run import report_metrics

from .parameters import SitePath, open_run


@flow(name="backtest", flow_run_name="backtest {site}")
def backtest(
    site: SitePath,
    first_origin: Annotated[date | None, Field(description="Leave out earlier origins.")] = None,
    models: Annotated[list[str] | None, Field(description="The models to show.")] = None,
) -> None:
    """Score a site's models. The arguments choose rows; they never change what `issued` says."""
    settings, store = open_run(site)
    ensembles = settings.training.ensembles(models or [])
    if "backtest" not in store.manifest().published:
        preload_models(settings)
    readings = pipeline.read_and_screen(store, settings)
    record = pipeline.align_with_drivers(store, settings, readings, settings.step).record
    runs = [pipeline.train_and_forecast(store, settings, record, names) for names in ensembles]
    scores = score(store, [issued.every_origin for issued, _ in runs], first_origin, models)
    store.publish("backtest", vars(scores))
    report_metrics(store, settings, vars(scores))
