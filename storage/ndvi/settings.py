"""The site file's `[ndvi]` section."""

from pydantic import Field

from ..settings import Location, Section


class NdviSource(Section):
    path: Location | None = Field(None, description="Dated rasters, as a glob.")
    roi: list[float] | Location = Field(description="West, south, east and north, in degrees.")
