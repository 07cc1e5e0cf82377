"""The site file's sections for monitoring tables."""

from pydantic import Field

from ...models.drivers import Blank
from ..settings import Location, Section


class TableSource(Section):
    path: Location = Field(description="A file, a glob or a URL, relative to the site file.")


class DisplacementSource(TableSource):
    """Columns date, station and displacement_mm."""


class RainfallSource(TableSource):
    """Columns date and rainfall_mm."""

    blank: Blank | None = Field(None, description="What a blank cell means.")


class ReservoirSource(TableSource):
    """Columns date and reservoir_level_m."""


class GroundwaterSource(TableSource):
    """Columns date and groundwater_level_m."""
