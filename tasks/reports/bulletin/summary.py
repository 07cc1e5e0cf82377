"""The bulletin's first screen as Markdown, for the Prefect UI."""

from slopecast.storage.store.links import index_address, page_address
from slopecast.tasks.reports.markdown import Link, escape
from slopecast.tasks.reports.situation import Situation
from slopecast.tasks.reports.wording import moment, utc

from .page import what_changed
from .stations import forecast_in_words, station_facts


def bulletin_summary(site: Situation) -> str:
    """The level, the links and each station, the worst first."""
    store, stations = site.store, station_facts(site)
    link = Link(
        f"Open the {'replay' if store.as_of else 'bulletin'}",
        page_address(store, store.bulletin_name),
    )
    index = Link("All sites", index_address(store.url.rpartition("/")[0]))
    lines = [
        f"- **{escape(station['name'])}: {station['status'].level}**, last read on "
        f"{moment(station['status'].reading_time)}. {escape(station['status'].reason)} "
        f"Forecast {escape(forecast_in_words(station).rstrip('.'))}."
        for station in stations
    ]
    parts = [
        f"# {escape(site.title)}: {site.level}",
        f"**{link}**" + ("" if store.as_of else f" · {index}"),
        escape(site.reason),
        f"**Action:** {escape(site.action)}",
        *(f"**{title}:** {escape(text)}" for title, text in site.notices),
        "\n".join(f"- {escape(change)}" for change in what_changed(site)),
        f"## Stations at {utc(site.now)}" if lines else "",
        "\n".join(lines),
    ]
    return "\n\n".join(filter(None, parts))
