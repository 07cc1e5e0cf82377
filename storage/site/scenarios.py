"""The site file's `[scenarios.NAME]` sections."""

from .tables import TableFormat


class ScenarioSource(TableFormat):
    """A planned reservoir schedule or a rain outlook.

    Columns date and any of rainfall_mm, reservoir_level_m and groundwater_level_m.
    """
