"""The reservoir slope of the demo and of most tests."""

from dataclasses import replace

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.models.record.periods import Step

from .instrument import Instrument
from .slope import Simulation, Slope
from .weather import Climate, Weather, trailing_mean


def _movement(weather: Weather) -> dict[str, Floats | float]:
    """Step-like creep, driven by lagged rain and drawdown, and faster under sparse vegetation."""
    return {
        "creep_mm": 0.12,
        "rain_mm": 0.45 * np.maximum(weather.infiltration_mm - 3.5, 0),
        "drawdown_mm": 6.0 * np.maximum(trailing_mean(weather.fall_m, 25) - 0.12, 0),
        "vegetation_mm": 4.0 * np.maximum(-trailing_mean(weather.ndvi_anomaly, 30), 0),
    }


_STATIONS = {"SYN-1": (1.0, 320.0), "SYN-2": (1.6, 410.0), "SYN-3": (0.55, 150.0)}
DEMO = Slope(_movement, _STATIONS, Climate(), Instrument(noise_mm=3.0), years=6)


def simulate(
    seed: int = 0, years: int = DEMO.years, step: Step = DEMO.step, end: str = "2025-12-31"
) -> Simulation:
    """The demo slope over the `years` up to the day `end`, read as each period ends."""
    return replace(DEMO, years=years, step=step).simulate(seed, end)
