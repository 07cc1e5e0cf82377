"""Made-up instruments, with the faults of real ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.signal import lfilter

from slopecast.models.arrays import Floats

Noise = Literal["white", "drifting", "thermal", "spiky", "rounded"]


@dataclass(frozen=True)
class Instrument:
    """Its errors are white noise with a standard deviation of `noise_mm`, and one fault."""

    noise_mm: float = 3.0
    noise: Noise = "white"

    def read(self, days: Floats, true_mm: Floats, random: np.random.Generator) -> Floats:
        """Readings of `true_mm`, (stations, readings) or (readings,), taken on `days`."""
        errors, shocks = random.normal(0, self.noise_mm, (2, *true_mm.shape))
        match self.noise:
            case "drifting":  # A wander of twice the noise, which fades over 60 days.
                kept = np.exp(-(days[1] - days[0]) / 60)
                errors += lfilter([2 * np.sqrt(1 - kept**2)], [1, -kept], shocks)
            case "thermal":  # A daily and a yearly swing.
                cycles = 2 * np.pi * (days / np.array([[1], [365.25]]) + random.random((2, 1)))
                errors += 3 * self.noise_mm * np.sin(cycles).sum(axis=0)
            case "spiky":
                errors += 30 * shocks * (random.random(true_mm.shape) < 0.005)
            case "rounded":
                errors = np.round(errors / (3 * self.noise_mm)) * 3 * self.noise_mm
        return np.asarray(true_mm + errors)
