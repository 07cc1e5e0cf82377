"""The first paper's inputs: trend, periodic, environmental and auxiliary channels of a window.

For a station, let m be each period's increment in mm, t the increment of its trend (a one-sided
exponential mean of displacement), and f its fluctuation (displacement less trend). All three are
divided by the window's unit of movement,

    unit = sign(usual) × sqrt(usual² + mean(m² over the window's last 3 periods)),

where `usual` is the station's root mean square increment in training. The unit grows with a surge,
so one that is larger than any in training stays within the network's range. The channels are:

| Part        | Channels                                                                        |
| trend       | The trend less its value at the origin; t                                       |
| periodic    | f; m − t; NDVI. `InputScaling` rotates them onto their principal components     |
| environment | Rain; the wettest day; two levels and their changes; the season's sine, cosine  |
| auxiliary   | NDVI; displacement less its value at the origin; m                              |
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Integers, Weights
from slopecast.models.decomposition.ewma import ewma_trend
from slopecast.models.record.drivers import (
    GROUNDWATER,
    LATEST_NDVI,
    MAX_RAINFALL,
    NDVI,
    RAINFALL,
    RESERVOIR,
)
from slopecast.models.record.history import History
from slopecast.models.record.periods import day_number

from .samples import Scaler, prefixed, principal_axes, unprefixed, windows

# How many channels each part has, in the order in which they stand.
CHANNELS = {"trend": 2, "periodic": 3, "environment": 8, "auxiliary": 3}
ALL_CHANNELS = sum(CHANNELS.values())
# The keys of `History.precomputed` through which a study supplies its t and its f.
TREND_INCREMENT = "trend_increment_mm"
FLUCTUATION = "fluctuation_mm"

_PERIODIC = slice(CHANNELS["trend"], CHANNELS["trend"] + CHANNELS["periodic"])
_DAYS_PER_YEAR = 365.25
_LEAST_SCALE_MM = 1e-3
_LEAST_INCREMENTS_FOR_SCALE = 6
_RECENT_PERIODS = 3
# In standard deviations. A record storm should not push a network far beyond what it has seen.
_LARGEST_INPUT = 6.0


def trend_span(history: History) -> float:
    """The span of the trend's exponential mean, in periods: half a year."""
    return history.periods_per_year / 2


@dataclass(frozen=True)
class InputLayout:
    """Which inputs a model takes. Those that it leaves out, or a site lacks, are NaN."""

    # The periods in a window.
    window: int
    ndvi: bool
    # Whether it is given the time of year.
    calendar: bool

    def unscaled(
        self, history: History, origins: Integers, usual_mm: Floats
    ) -> tuple[Floats, Floats]:
        """The window that ends at each origin, and its unit of movement in mm.

        `origins` index the history, and `usual_mm` is (stations,). The windows are
        (origins, stations, window, `ALL_CHANNELS`), and the units (origins, stations).
        """
        # (origins, stations, window, 3)
        movement_mm = windows(_movement_mm(history), origins, self.window).swapaxes(1, 2)
        recent_mm = np.nan_to_num(movement_mm[:, :, -_RECENT_PERIODS:, 0])
        unit_mm = np.copysign(np.sqrt(usual_mm**2 + np.mean(recent_mm**2, axis=-1)), usual_mm)
        increment, trend, fluctuation = np.moveaxis(movement_mm / unit_mm[..., None, None], -1, 0)
        # The stations share the drivers, so each of these is (origins, 1, window).
        drivers = windows(self._drivers(history), origins, self.window)
        ndvi, *environment = np.moveaxis(drivers, -1, 0)[:, :, None]
        channels = (
            *(_from_origin(trend), trend),
            *(fluctuation, increment - trend, ndvi),
            *environment,
            *(ndvi, _from_origin(increment), increment),
        )
        return np.stack(np.broadcast_arrays(*channels), axis=-1), unit_mm

    def _drivers(self, history: History) -> Floats:
        """NDVI, then the environmental channels: (periods, channels)."""
        unknown = np.full(len(history), np.nan)
        drivers = history.drivers
        # Only a retrospective history holds a month's NDVI from before its publication.
        ndvi = drivers.get(NDVI, drivers.get(LATEST_NDVI, unknown))
        channels = [ndvi if self.ndvi else unknown]
        channels += [drivers.get(name, unknown) for name in (RAINFALL, MAX_RAINFALL)]
        for name in (RESERVOIR, GROUNDWATER):
            level = drivers.get(name, unknown)
            channels += [level, np.diff(level, prepend=np.nan)]
        season = 2 * np.pi * day_number(history.dates) / _DAYS_PER_YEAR
        channels += [np.sin(season), np.cos(season)] if self.calendar else [unknown, unknown]
        return np.column_stack(channels)


def _movement_mm(history: History) -> Floats:
    """m, t and f, as (periods, stations, 3). NaN before a station's first increment."""
    # Since its last reading, and across an offset, a station keeps its last known rate.
    increments = pd.DataFrame(history.increments_mm).ffill().to_numpy()
    if FLUCTUATION in history.precomputed:
        parts = history.precomputed[TREND_INCREMENT], history.precomputed[FLUCTUATION]
    else:
        displacement = np.nancumsum(increments, axis=0)
        trend = ewma_trend(displacement, trend_span(history))
        parts = np.diff(trend, axis=0, prepend=0.0), displacement - trend
    movement = np.stack([increments, *parts], axis=-1)
    return np.where(np.isnan(increments)[..., None], np.nan, movement)


def _from_origin(increments: Floats) -> Floats:
    """Displacement measured from the window's end. From zero, it would outgrow any scaler."""
    displacement = np.nancumsum(increments, axis=-1)
    return np.asarray(displacement - displacement[..., -1:])


def usual_increments_mm(history: History) -> Floats:
    """The root mean square increment, (stations,), signed by direction. NaN with too few."""
    increments = history.increments_mm
    known = np.isfinite(increments).sum(axis=0)
    size = np.maximum(history.rms_increment_mm, _LEAST_SCALE_MM)
    usual = np.copysign(size, np.nansum(increments, axis=0))
    return np.where(known >= _LEAST_INCREMENTS_FOR_SCALE, usual, np.nan)


@dataclass(frozen=True, eq=False)
class InputScaling:
    """The scalers and the principal components, learnt from training samples alone."""

    # The usual increment, (1,), of each station that had one.
    usual_mm: Weights
    scaler: Scaler
    periodic_axes: Floats

    @classmethod
    def fit(cls, history: History, unscaled: Floats) -> Self:
        """Learn from a training history, and its windows, (samples, window, channels)."""
        usual = zip(history.stations, usual_increments_mm(history)[:, None], strict=True)
        scaler = Scaler.fit(unscaled)
        return cls(
            {station: size for station, size in usual if np.isfinite(size)},
            scaler,
            principal_axes(scaler(unscaled)[..., _PERIODIC]),
        )

    @classmethod
    def load(cls, weights: Weights) -> Self:
        """Undo `weights`."""
        scaler = Scaler(**unprefixed("scaler", weights))
        return cls(unprefixed("usual_mm", weights), scaler, weights["axes"])

    def weights(self) -> Weights:
        """Its arrays by name, to be stored beside the network's."""
        scaler = prefixed("scaler", vars(self.scaler))
        return prefixed("usual_mm", self.usual_mm) | scaler | {"axes": self.periodic_axes}

    def usual_mm_of(self, history: History) -> Floats:
        """(stations,), as in training. A station that began later is scaled by its record."""
        today = zip(history.stations, usual_increments_mm(history)[:, None], strict=True)
        return np.concatenate([self.usual_mm.get(station, size) for station, size in today])

    def __call__(self, unscaled: Floats) -> Floats:
        """Standardise and clip windows, (..., channels), and rotate their periodic channels."""
        scaled = self.scaler(unscaled).clip(-_LARGEST_INPUT, _LARGEST_INPUT)
        scaled[..., _PERIODIC] = scaled[..., _PERIODIC] @ self.periodic_axes
        return scaled
