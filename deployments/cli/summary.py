"""What a command prints when it has finished."""

from datetime import UTC, date, datetime
from pathlib import Path

from slopecast.models.evaluation.scoring import metrics_table
from slopecast.storage.site.file import open_site
from slopecast.storage.store.links import page_address
from slopecast.tasks.reports.bulletin.stations import forecast_in_words, station_facts
from slopecast.tasks.reports.situation import Situation
from slopecast.tasks.reports.wording import moment


def refresh_summary(path: Path, as_of: date | None) -> str:
    """The level, each station's farthest forecast, what was left out, and the bulletin's link."""
    store = open_site(path, as_of)[1]
    site = Situation.of(store, datetime.now(UTC))
    lines = [site.reason, f"Action: {site.action}"]
    lines += [
        f"{station['name']}: {station['status'].level}, last read on "
        f"{moment(station['status'].reading_time)}; forecast {forecast_in_words(station)}"
        for station in station_facts(site)
    ]
    lines += [f"{title}: {text}" for title, text in site.notices]
    lines.append(f"Bulletin: {page_address(store, store.bulletin_name)}")
    # A terminal may lack the true minus sign.
    return "\n  ".join([f"{site.title}: {site.level}", *lines]).replace("−", "-")


def backtest_summary(path: Path) -> str:
    """Each model's RMSE by horizon, over all stations."""
    metrics = metrics_table(open_site(path)[1].table("backtest"), by=["model", "horizon"])
    if metrics.empty:
        return "No forecast has a reading to be scored against. Try an earlier --first-origin."
    rmse = metrics.set_index(["model", "horizon"])["rmse_mm"].unstack(sort=False)
    rmse["cases"] = metrics.groupby("model")["cases"].first()
    return f"RMSE in mm over all stations, by horizon:\n{rmse.to_string(float_format='%.2f')}"
