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
        plots = StationPlots(published, station, step)
        charts = [chart.finish() for chart in (plots.all() if whole else [plots.displacement()])]
        sections.append(station_facts(published, station) | {"in_full": whole, "charts": charts})
    return sections


def ndvi_section(published: Published) -> list[Section]:
    from .plots import ndvi_charts

    return list(ndvi_charts(published))
