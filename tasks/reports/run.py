"""What a run shows in the Prefect UI and in its log."""

import logging

from prefect import get_run_logger, task

from slopecast.models.forecasters.registry import ISSUED
from slopecast.storage.site.file import Site
from slopecast.storage.store.objects import Blob
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.runtime.stage import TASK_OPTIONS, stage
from slopecast.tasks.runtime.workers import in_worker

from .artifacts import escape, image_artifact, markdown_artifact, markdown_table, table_artifact
from .forecast_plot import forecast_plot

_LOG_LEVELS = {"error": logging.ERROR, "warning": logging.WARNING, "note": logging.INFO}


@task(name="report-validation", **TASK_OPTIONS)
def report_validation(store: Store, site: Site, outputs: Outputs) -> None:
    findings, checks = store.get(outputs["findings"]), store.get(outputs["checks"])
    for finding in findings.itertuples():
        get_run_logger().log(_LOG_LEVELS[finding.severity], "%s", finding.message)
    passed = checks.groupby("source", sort=False)["success"].agg(passed="sum", checks="size")
    sections = [
        f"# Validation of {escape(_title(site, store))}",
        markdown_table(passed.reset_index()),
        "## Findings",
        markdown_table(findings[["severity", "source", "message"]]) if len(findings) else "None.",
    ]
    markdown_artifact(_key(site, store, "validation"), "\n\n".join(sections), "Validation summary")


@task(name="report-metrics", **TASK_OPTIONS)
def report_metrics(store: Store, site: Site, outputs: Outputs) -> None:
    metrics = store.get(outputs["metrics"])
    table_artifact(_key(site, store, "metrics"), metrics, f"Backtest of {_title(site, store)}")


@task(name="report-forecast", **TASK_OPTIONS)
def report_forecast(store: Store, site: Site, outputs: Outputs) -> None:
    forecast = store.get(outputs["forecast"])
    issued = forecast[forecast["model"] == ISSUED].drop(columns="model")
    if issued.empty:
        get_run_logger().warning(
            "No forecast: that takes a station that is still read, with two closed periods."
        )
        return
    title = f"Forecast for {_title(site, store)}"
    table_artifact(_key(site, store, "forecast"), issued, title)
    plot = plot_forecast(store, outputs["aligned"], outputs["forecast"], title)["plot"]
    image_artifact(_key(site, store, "forecast-plot"), store.get(plot), title)


@stage
def plot_forecast(store: Store, aligned: Ref, forecast: Ref, title: str) -> dict[str, object]:
    """Each station's recent displacement and its forecast fan."""
    drawing = in_worker(forecast_plot, store.get(aligned), store.get(forecast), title)
    return {"plot": Blob(drawing.result(), "png")}


def _title(site: Site, store: Store) -> str:
    synthetic = " (synthetic data)" if site.synthetic else ""
    return f"{site.name}{synthetic}{f', replayed as of {store.as_of}' if store.as_of else ''}"


def _key(site: Site, store: Store, subject: str) -> str:
    return f"{site.name}-{'replay-' if store.as_of else ''}{subject}"
