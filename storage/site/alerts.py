"""The site file's `[alerts]` section."""

from typing import Annotated

from pydantic import Field, field_validator

from slopecast.models.alerts.levels import Limits

from .section import Section

_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class StationLimits(Section):
    """What the engineer knows of a station. Whatever is unset comes from its own past."""

    thresholds_mm_per_day: list[_Positive] | None = Field(
        None, description="The velocities of watch, warning and alarm, such as `[2, 10, 50]`."
    )
    steady_mm_per_day: _Positive | None = Field(
        None, description="The velocity of steady creep, at which the tangential angle is 45°."
    )
    least_movement_mm: _Positive = Field(
        Limits.least_movement_mm,
        description="Movement up to this is noise. Raise it for an instrument that reads coarsely.",
    )
    stale_after_days: _Positive | None = Field(
        None,
        description="The age at which a reading gives `unknown`. Unset, it is three of the "
        "station's usual intervals, and at least two days.",
    )

    @field_validator("thresholds_mm_per_day")
    @classmethod
    def _rise(cls, values: list[float] | None) -> list[float] | None:
        if values is not None and not (len(values) == 3 and values[0] < values[1] < values[2]):
            raise ValueError("write three rising velocities, for watch, warning and alarm")
        return values


class Actions(Section):
    """The site's response plan. The bulletin shows the action for the present level."""

    unknown: str = Field(
        "Get new readings, and check the instruments.", description="What to do at `unknown`."
    )
    normal: str = Field("Keep to the routine readings.", description="What to do at `normal`.")
    watch: str = Field(
        "Check the readings, and read the stations more often.",
        description="What to do at `watch`.",
    )
    warning: str = Field(
        "Inspect the slope, read the stations at least daily, and ready the response plan.",
        description="What to do at `warning`.",
    )
    alarm: str = Field(
        "Call the responsible engineer now, and follow the site's emergency plan.",
        description="What to do at `alarm`.",
    )


class AlertSettings(StationLimits):
    """The engineer's thresholds and actions. Whatever is unset comes from each station's past."""

    stations: dict[str, StationLimits] = Field(
        {}, description="Settings for one station, as `[alerts.stations.NAME]`."
    )
    actions: Actions = Actions()

    def limits(self, station: str) -> Limits:
        """The site's limits, with those that are set for this station in their place."""
        values = self.model_dump(include=set(StationLimits.model_fields))
        if overrides := self.stations.get(station):
            values |= overrides.model_dump(exclude_unset=True)
        thresholds = values.pop("thresholds_mm_per_day")
        return Limits(thresholds and tuple(thresholds), **values)
