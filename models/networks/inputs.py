"""The first paper's inputs: trend, periodic, environmental and auxiliary channels of a window."""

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

from .samples import Scaler, prefixed, principal_axes, windows, within

# How many channels each part has, in the order in which they stand.
CHANNELS = {"trend": 2, "periodic": 3, "environment": 8, "auxiliary": 3}
ALL_CHANNELS = sum(CHANNELS.values())
# The keys of `History.given` through which a study supplies a decomposition of its own.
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
    return history.periods_per_year / 2


@dataclass(frozen=True)
class Layout:
    """Which inputs a model takes. Those that it leaves out, or a site lacks, are zero."""

    window: int
    ndvi: bool
    calendar: bool

    def raw(self, history: History, origins: Integers, usual_mm: Floats) -> tuple[Floats, Floats]:
        """Windows, (origins, stations, window, channels), and the unit of movement of each.

        The unit grows with the latest increments, so a surge larger than any in training is
        still within the network's range.
        """
        movement = windows(_movement(history), origins, self.window).swapaxes(1, 2)
        recent = np.nan_to_num(movement[:, :, -_RECENT_PERIODS:, 0])
        unit_mm = np.copysign(np.sqrt(usual_mm**2 + np.mean(recent**2, axis=-1)), usual_mm)
        total, trend, fluctuation = np.moveaxis(movement / unit_mm[..., None, None], -1, 0)
        ndvi, *environment = windows(self._drivers(history), origins, self.window).T.mT[:, :, None]
        channels = (
            *(_behind_origin(trend), trend),
            *(fluctuation, total - trend, ndvi),
            *environment,
            *(ndvi, _behind_origin(total), total),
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


def _movement(history: History) -> Floats:
    """Increment, the trend's increment, and fluctuation: (periods, stations, 3)."""
    # Since its last reading, and across an offset, a station keeps its last known rate.
    increments = pd.DataFrame(history.increments_mm).ffill().to_numpy()
    if FLUCTUATION in history.given:
        parts = history.given[TREND_INCREMENT], history.given[FLUCTUATION]
    else:
        moved = np.nancumsum(increments, axis=0)
        trend = ewma_trend(moved, trend_span(history))
        parts = np.diff(trend, axis=0, prepend=0.0), moved - trend
    movement = np.stack([increments, *parts], axis=-1)
    return np.where(np.isnan(increments)[..., None], np.nan, movement)


def _behind_origin(increments: Floats) -> Floats:
    """Displacement measured from the window's end. From zero, it would outgrow any scaler."""
    moved = np.nancumsum(increments, axis=-1)
    return np.asarray(moved - moved[..., -1:])


def usual_increments_mm(history: History) -> Floats:
    """Each station's root mean square increment, signed by its direction. NaN with too few."""
    increments = history.increments_mm
    known = np.isfinite(increments).sum(axis=0)
    size = np.maximum(history.rms_increment_mm, _LEAST_SCALE_MM)
    usual = np.copysign(size, np.nansum(increments, axis=0))
    return np.where(known >= _LEAST_INCREMENTS_FOR_SCALE, usual, np.nan)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The scalers and the PCA, learnt from training samples alone."""

    usual_mm: Weights
    scaler: Scaler
    axes: Floats

    @classmethod
    def fit(cls, history: History, raw: Floats) -> Self:
        usual = zip(history.stations, usual_increments_mm(history)[:, None], strict=True)
        scaler = Scaler.fit(raw)
        return cls(
            {station: size for station, size in usual if np.isfinite(size)},
            scaler,
            principal_axes(scaler(raw)[..., _PERIODIC]),
        )

    @classmethod
    def load(cls, weights: Weights) -> Self:
        scaler = Scaler(**within("scaler", weights))
        return cls(within("usual_mm", weights), scaler, weights["axes"])

    def weights(self) -> Weights:
        scaler = prefixed("scaler", vars(self.scaler))
        return prefixed("usual_mm", self.usual_mm) | scaler | {"axes": self.axes}

    def usual(self, history: History) -> Floats:
        """A station that began after the fit is scaled by its own short record."""
        own = zip(history.stations, usual_increments_mm(history)[:, None], strict=True)
        return np.concatenate([self.usual_mm.get(station, size) for station, size in own])

    def __call__(self, raw: Floats) -> Floats:
        scaled = self.scaler(raw).clip(-_LARGEST_INPUT, _LARGEST_INPUT)
        scaled[..., _PERIODIC] = scaled[..., _PERIODIC] @ self.axes
        return scaled
