"""The bulletin's charted sections, for worker processes. Only calling them loads matplotlib."""

from collections.abc import Mapping
from typing import Any

from slopecast.models.record.periods import Step

from .facts import station_facts
from .published import Published

Section = dict[str, Any]


def station_sections(
    published: Published, in_full: Mapping[str, bool], step: Step
) -> list[Section]:
    """Each station's figures, with all of its charts or only that of displacement."""
    from .plots import StationPlots

    sections = []
    for station, whole in in_full.items():
        charts = StationPlots(published, station, step).charts(whole)
        sections.append(station_facts(published, station) | {"in_full": whole, "charts": charts})
    return sections


def ndvi_section(published: Published) -> list[Section]:
    """The charts of NDVI, if the site has any."""
    from .plots import ndvi_charts

    return ndvi_charts(published)
