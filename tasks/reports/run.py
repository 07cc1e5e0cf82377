"""What a run shows in the Prefect UI and in its log."""

import logging
from datetime import UTC, datetime

from prefect import get_run_logger, task

from slopecast.models.findings import some_of
from slopecast.storage.site.file import Site
from slopecast.storage.store.objects import Blob
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.runtime.stage import TASK_OPTIONS, stage
from slopecast.tasks.runtime.workers import in_worker

from .artifacts import (
    artifact_key,
    markdown_artifact,
    replace_markdown_artifact,
    run_title,
    table_artifact,
)
from .bulletin.summary import bulletin_summary
from .forecast_plot import forecast_plot
from .markdown import escape, markdown_table, picture
from .overtaken import current_forecast
from .situation import Situation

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


@task(name="report-bulletin", **TASK_OPTIONS)
def report_bulletin(store: Store, site: Site) -> None:
    """Show the bulletin's first screen and its link. A second call updates the artifact."""
    situation = Situation.of(store, datetime.now(UTC))
    replace_markdown_artifact(
        artifact_key(site, store, "bulletin"),
        bulletin_summary(situation),
        f"{situation.level.capitalize()}: the bulletin of {run_title(site, store)}",
    )


@task(name="report-forecast", **TASK_OPTIONS)
def report_forecast(store: Store, site: Site, outputs: Outputs) -> None:
    """Show what stands of the issued forecast as a table and a plot."""
    rows, withheld = current_forecast(store.get(outputs["forecast"]), store.get(outputs["alerts"]))
    if rows.empty and not withheld:
        get_run_logger().warning(
            "No forecast: that takes a station that is still read, with two closed periods."
        )
        return
    title = f"Forecast for {run_title(site, store)}"
    if len(rows):
        left_out = f". Withheld: {some_of(list(withheld))}" if withheld else ""
        shown = rows.drop(columns=["model", "start_mm", "start_time"])
        table_artifact(artifact_key(site, store, "forecast"), shown, title + left_out)
    plot = plot_forecast(store, outputs["readings"], outputs["alerts"], outputs["forecast"])
    parts = [
        f"## {escape(title)}",
        *(f"**Withheld at {escape(name)}.** {escape(why)}" for name, why in withheld.items()),
        picture(store.get(plot), "image/svg+xml", title),
    ]
    markdown_artifact(artifact_key(site, store, "forecast-plot"), "\n\n".join(parts), title)


@stage
def plot_forecast(store: Store, readings: Ref, alerts: Ref, forecast: Ref) -> Ref:
    """Each station's recent readings and its forecast fan."""
    tables = map(store.get, (readings, alerts, forecast))
    return store.put(Blob(in_worker(forecast_plot, *tables).result().encode(), "svg"))
