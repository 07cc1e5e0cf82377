"""Cut series into samples, and scale them by what the training data showed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slopecast.models.arrays import Floats, Integers, Weights

_LEAST_SPREAD = 1e-9


def windows(series: Floats, origins: Integers, length: int) -> Floats:
    """The periods up to each origin, (origins, length, ...), with NaN before the start."""
    return _take(series, origins[:, None] + np.arange(1 - length, 1))


def futures(series: Floats, origins: Integers, horizon: int) -> Floats:
    """The periods after each origin, (origins, horizon, ...), with NaN beyond the end."""
    return _take(series, origins[:, None] + np.arange(1, horizon + 1))


def _take(series: Floats, periods: Integers) -> Floats:
    taken = series.take(periods, axis=0, mode="clip")
    taken[(periods < 0) | (periods >= len(series))] = np.nan
    return taken


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises the last axis. An unknown value becomes the training mean, which is zero."""

    mean: Floats
    # Infinite for a channel that never varied in training, so that it stays silent afterwards.
    spread: Floats

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """Learn from (..., channels), in which NaN is unknown."""
        channels = np.ma.masked_invalid(values.reshape(-1, values.shape[-1]))
        spread = channels.std(axis=0).filled(0.0)
        return cls(
            channels.mean(axis=0).filled(0.0), np.where(spread > _LEAST_SPREAD, spread, np.inf)
        )

    def __call__(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), 0.0, (values - self.mean) / self.spread)

    def undo(self, scaled: Floats) -> Floats:
        """From standard deviations back to the units of the training values."""
        return self.mean + scaled * np.where(np.isinf(self.spread), 0.0, self.spread)


def principal_axes(scaled: Floats) -> Floats:
    """A rotation, (channels, components), of standardised values onto their components."""
    channels = scaled.reshape(-1, scaled.shape[-1])
    axes = np.linalg.eigh(channels.T @ channels).eigenvectors[:, ::-1]
    # An axis and its opposite are equally valid, and libraries differ in which they return.
    return np.asarray(axes * np.where(axes[0] < 0, -1.0, 1.0))


def prefixed(prefix: str, weights: Weights) -> Weights:
    """Name a part's arrays, such as `vars(scaler)`, to store them beside others."""
    return {f"{prefix}/{name}": value for name, value in weights.items()}


def unprefixed(prefix: str, weights: Weights) -> Weights:
    """Undo `prefixed`."""
    start = f"{prefix}/"
    return {name[len(start) :]: value for name, value in weights.items() if name.startswith(start)}
