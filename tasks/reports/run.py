"""What a run shows in the Prefect UI and in its log."""

import logging

from prefect import get_run_logger, task

from slopecast.models.forecasters.registry import ISSUED
from slopecast.storage.site.file import Site
from slopecast.storage.store.objects import Blob
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.runtime.stage import TASK_OPTIONS, stage
from slopecast.tasks.runtime.workers import in_worker

from .artifacts import (
    artifact_key,
    escape,
    image_artifact,
    markdown_artifact,
    markdown_table,
    run_title,
    table_artifact,
)
from .forecast_plot import forecast_plot

_LOG_LEVELS = {"error": logging.ERROR, "warning": logging.WARNING, "note": logging.INFO}


@task(name="report-validation", **TASK_OPTIONS)
def report_validation(store: Store, site: Site, outputs: Outputs) -> None:
    """Log each finding, and summarise the checks in an artifact."""
    findings, checks = store.get(outputs["findings"]), store.get(outputs["checks"])
    for finding in findings.itertuples():
        get_run_logger().log(_LOG_LEVELS[finding.severity], "%s", finding.message)
    passed = checks.groupby("source", sort=False)["success"].agg(passed="sum", checks="size")
    sections = [
        f"# Validation of {escape(run_title(site, store))}",
        markdown_table(passed.reset_index()),
        "## Findings",
        markdown_table(findings[["severity", "source", "message"]]) if len(findings) else "None.",
    ]
    markdown_artifact(
        artifact_key(site, store, "validation"), "\n\n".join(sections), "Validation summary"
    )


@task(name="report-metrics", **TASK_OPTIONS)
def report_metrics(store: Store, site: Site, outputs: Outputs) -> None:
    """Show the `metrics` table as an artifact."""
    metrics = store.get(outputs["metrics"])
    table_artifact(
        artifact_key(site, store, "metrics"), metrics, f"Backtest of {run_title(site, store)}"
    )


@task(name="report-forecast", **TASK_OPTIONS)
def report_forecast(store: Store, site: Site, outputs: Outputs) -> None:
    """Show the issued forecast as a table and a plot."""
    forecast = store.get(outputs["forecast"])
    issued = forecast[forecast["model"] == ISSUED].drop(columns="model")
    if issued.empty:
        get_run_logger().warning(
            "No forecast: that takes a station that is still read, with two closed periods."
        )
        return
    title = f"Forecast for {run_title(site, store)}"
    table_artifact(artifact_key(site, store, "forecast"), issued, title)
    plot = plot_forecast(store, outputs["aligned"], outputs["forecast"], title)
    image_artifact(artifact_key(site, store, "forecast-plot"), store.get(plot), title)


@stage
def plot_forecast(store: Store, aligned: Ref, forecast: Ref, title: str) -> Ref:
    """Each station's recent displacement and its forecast fan."""
    drawing = in_worker(forecast_plot, store.get(aligned), store.get(forecast), title)
    return store.put(Blob(drawing.result(), "png"))
