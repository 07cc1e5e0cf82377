"""The bulletin's charted sections, for worker processes. Only calling them loads matplotlib."""

from collections.abc import Mapping, Set
from typing import Any

from slopecast.models.record.periods import Step
from slopecast.tasks.reports.published import Published

from .scores import station_scores

Section = dict[str, Any]


def station_sections(
    published: Published, in_full: Mapping[str, bool], withheld: Set[str], step: Step
) -> dict[str, Section]:
    """Each station's scores, with all of its charts or only that of displacement."""
    from .plots import StationPlots

    sections = {}
    for station, whole in in_full.items():
        charts = StationPlots(published, station, step, station not in withheld).charts(whole)
        sections[station] = station_scores(published, station) | {
            "in_full": whole,
            "charts": charts,
        }
    return sections


def ndvi_section(published: Published) -> list[Section]:
    """The charts of NDVI, if the site has any."""
    from .plots import ndvi_charts

    return ndvi_charts(published)
