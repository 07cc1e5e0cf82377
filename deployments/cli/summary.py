"""What a command prints when it has finished."""

from datetime import date
from pathlib import Path

from slopecast.models.evaluation.scoring import metrics_table
from slopecast.models.findings import unused_readings
from slopecast.models.forecasters.registry import ISSUED
from slopecast.storage.site.file import open_site


def refresh_summary(path: Path, as_of: date | None) -> str:
    """Each station's level and farthest forecast, what was left out, and the bulletin's path."""
    site, store = open_site(path, as_of)
    forecast = store.table("forecast")
    issued = forecast[forecast["model"] == ISSUED]
    farthest = issued[issued["horizon"] == site.horizon]
    ranges = {
        row.station: f"{row.displacement_mm:.1f} mm on {row.date:%Y-%m-%d} "
        f"(80%: {row.lower_80_mm:.1f} to {row.upper_80_mm:.1f})"
        for row in farthest.itertuples()
    }
    latest = store.table("alerts").groupby("station", observed=True).tail(1)
    lines = [
        f"  {row.station}: {row.level}, last read on {row.reading_time:%Y-%m-%d}; "
        f"forecast {ranges.get(row.station, 'not made')}"
        for row in latest.itertuples()
    ]
    findings = store.table("findings")
    errors = findings.query("severity == 'error'")["message"]
    lines += [f"  Missing input: {message}" for message in errors]
    lines += [f"  Not used: {message}" for message in unused_readings(findings)]
    title = f"{site.name} (synthetic data)" if site.synthetic else site.name
    return "\n".join([title, *lines, f"  Bulletin: {store.url}/{store.bulletin_name}"])


def backtest_summary(path: Path) -> str:
    """Each model's RMSE by horizon, over all stations."""
    metrics = metrics_table(open_site(path)[1].table("backtest"), by=["model", "horizon"])
    if metrics.empty:
        return "No forecast has a reading to be scored against. Try an earlier --first-origin."
    rmse = metrics.set_index(["model", "horizon"])["rmse_mm"].unstack(sort=False)
    rmse["cases"] = metrics.groupby("model")["cases"].first()
    return f"RMSE in mm over all stations, by horizon:\n{rmse.to_string(float_format='%.2f')}"
