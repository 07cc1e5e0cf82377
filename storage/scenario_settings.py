"""The site file's `[scenarios.NAME]` sections."""

from pydantic import Field

from .settings import Location, Section


class ScenarioSource(Section):
    """A planned reservoir schedule or a rain outlook."""

    path: Location = Field(description="A table with a date column and the drivers' columns.")
