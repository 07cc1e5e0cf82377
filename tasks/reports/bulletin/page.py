"""The bulletin's page. All that can change between refreshes is worked out each time."""

from typing import Any

from slopecast.models.alerts.levels import RAISED
from slopecast.tasks.reports.rendering import render_page
from slopecast.tasks.reports.situation import Situation

from . import facts
from .changes import changes
from .last_days import last_days
from .stations import station_facts

_MOST_LAST_DAYS = 24


def render_bulletin(site: Situation) -> str:
    """One HTML page that needs nothing else."""
    drawn, stations = _drawn(site), station_facts(site)
    for place, station in enumerate(stations):
        stored = drawn.get("stations", {}).get(station["name"])
        charts = stored["charts"] if stored else []
        if station["withheld"]:
            charts = [chart for chart in charts if not chart["shows_forecast"]]
        # The stored charts show one reading a period, and may lack the newest.
        is_wanted = site.is_ahead or not charts or station["status"].last_level in RAISED
        recent = _last_days(site, station) if is_wanted and place < _MOST_LAST_DAYS else None
        station |= {"stored": stored, "charts": charts, "last_days": recent}
    return render_page(
        "bulletin.html",
        site=site,
        stations=stations,
        changes=what_changed(site),
        drivers=facts.driver_freshness(site.published),
        quality=facts.quality(site.published, site.status.reading_time if site.status else None),
        ndvi=drawn.get("ndvi", []),
        inputs=facts.provenance(site.published),
    )


def what_changed(site: Situation) -> list[str]:
    """What is new since the refresh before. A replay follows none."""
    if site.store.as_of or not site.status:
        return []
    if site.is_ahead:
        return changes(site.published, site.last_refresh)
    if site.manifest.failure:
        return ["Nothing new was published, since the refresh failed."]
    return list(_drawn(site).get("changes", []))


def _drawn(site: Situation) -> dict[str, Any]:
    """What `draw_bulletin` stored. A store may hold a whole page in its place, or nothing."""
    drawn = site.published.get("bulletin")
    return drawn if isinstance(drawn, dict) else {}


def _last_days(site: Situation, station: dict[str, Any]) -> dict[str, Any] | None:
    readings = site.published.rows("readings", station=station["name"])
    return last_days(readings, station["row"], bool(station["failure"])) if len(readings) else None
