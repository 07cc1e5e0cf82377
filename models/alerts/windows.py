"""A station's movement over windows of a fixed number of readings, and the noise in it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers, lengths

# Readings further apart than this are surveys: none can wait for the next to confirm it.
DENSE_INTERVAL_DAYS = 3.5
# The latest windows are the present episode, which is no part of the station's past.
EPISODE_WINDOWS = 6
# An instrument that repeats more than this share of its values is coarse.
COARSE_SHARE = 0.2

_POINTS_PER_WINDOW = 4
_BORNE_OUT = 3.0
_SAMPLES = 256
_LEAST_SAMPLES = 20
# A first step that is larger than this is no mere tick of a coarse instrument.
_COARSEST_MM = 10.0
# The median and the 80th percentile of a normal error's size, in standard deviations.
_HALF_NORMAL_MEDIAN, _HALF_NORMAL_80 = 0.6745, 1.2816


class Scatter(NamedTuple):
    """The standard deviation of one reading, as (points, axes)."""

    sigma_mm: Floats
    # An estimate that is seldom too low, though a surge can inflate it.
    cautious_mm: Floats
    # How many values they rest on.
    samples: Floats
    # The smallest step of a coarse instrument, and zero for a fine one.
    tick_mm: Floats


class Windows:
    """Windows of `lag` readings. Each ends at a point: every `stride`-th reading.

    Positions and velocities are (points, axes), in mm and mm/day. Whatever is said of a point
    depends only on the readings up to it.
    """

    def __init__(self, days: Floats, position_mm: Floats, lag: int) -> None:
        self.lag = lag
        self.stride = max(lag // _POINTS_PER_WINDOW, 1)
        self.points_per_window = lag // self.stride
        self.days, self.position_mm = days[:: self.stride], position_mm[:: self.stride]
        self.span_days = self.days - self._a_window_earlier(self.days)
        self.moved_mm = self.position_mm - self._a_window_earlier(self.position_mm)
        spans = np.where(self.span_days > 0, self.span_days, np.nan)
        self.velocity = self.moved_mm / spans[:, None]
        self.speed = lengths(self.velocity)
        self.is_survey: Flags = (self.span_days > DENSE_INTERVAL_DAYS) & (lag == 1)
        # Speed counts up to three times what the window before moved the same way, which leaves
        # out spikes and steps.
        before = along(self._a_window_earlier(self.velocity), self.velocity)
        borne_out = np.minimum(self.speed, _BORNE_OUT * before.clip(0))
        self.confirmed_speed = np.where(self.is_survey, self.speed, borne_out)

        # Every point at first, then ever fewer, so that a long record costs little more.
        exponents = np.arange(_SAMPLES * np.log(len(self.days)) + 1) / _SAMPLES
        samples = np.unique(np.exp(exponents).astype(np.int64))
        self._samples = np.append(0, samples[samples < len(self.days)])

    def back(self, values: Floats, points: Integers, windows: int) -> Floats:
        """The values so many windows before each point, or NaN before the record."""
        return _take(values, points - windows * self.points_per_window)

    def end_of_past(self, points: Integers) -> Integers:
        """The last point before the present episode. A short record gives up half of itself."""
        return np.maximum(points - EPISODE_WINDOWS * self.points_per_window, (points + 1) // 2)

    def whole_day(self, mm_per_day: float, points: Integers | slice) -> Floats:
        """A speed as a limit. A window shorter than a day must hold a whole day's movement."""
        return np.asarray(mm_per_day / self.span_days[points].clip(1e-9, 1))

    def scatter(self, points: Integers) -> Scatter:
        *spread, is_coarse = (self._sampled(values, points - 1) for values in self._scatter)
        return Scatter(spread[0], spread[1], spread[2], is_coarse * self._tick_mm[points, None])

    def wander_mm(self, points: Integers) -> Floats:
        """Twice what each axis moves both ways. A slope does not, so this is heat or drift."""
        return self._sampled(self._wander_mm, points - 1)

    def median_speed(self, points: Integers) -> Floats:
        return lengths(self._sampled(self._median_velocity, points))

    @cached_property
    def _scatter(self) -> tuple[Floats, Floats, Floats, Floats]:
        """From v[0] - 2 v[-1] + v[-2], in which steady movement and acceleration cancel."""
        velocity = [self.back(self.velocity, self._samples, back) for back in range(3)]
        with np.errstate(divide="ignore"):
            a, b, c = (1 / self.back(self.span_days, self._samples, back) for back in range(3))
        gain = np.sqrt(a**2 + (a + 2 * b) ** 2 + (2 * b + c) ** 2 + c**2)
        sizes_mm = np.abs(velocity[0] - 2 * velocity[1] + velocity[2]) / gain[:, None]
        recent = _recent(sizes_mm)
        sigma_mm = recent.quantile(0.5, interpolation="lower").to_numpy() / _HALF_NORMAL_MEDIAN
        cautious_mm = np.fmax(sigma_mm, recent.quantile(0.8).to_numpy() / _HALF_NORMAL_80)
        count = recent.count().to_numpy()
        # A coarse instrument mostly repeats itself, and its median then shows no noise at all.
        is_coarse = _recent(self.speed[self._samples] == 0).mean().to_numpy() > COARSE_SHARE
        sigma_mm = np.where(is_coarse & (count >= _LEAST_SAMPLES), cautious_mm, sigma_mm)
        return sigma_mm, cautious_mm, count, is_coarse.astype(float)

    @cached_property
    def _tick_mm(self) -> Floats:
        steps_mm = lengths(self.moved_mm)
        return np.asarray(
            np.minimum.accumulate(np.where(steps_mm > 0, steps_mm, np.inf)).clip(max=_COARSEST_MM)
        )

    @cached_property
    def _wander_mm(self) -> Floats:
        moved = _recent(self.moved_mm[self._samples], _LEAST_SAMPLES)
        return np.asarray(2 * np.minimum(moved.quantile(0.95), -moved.quantile(0.05).to_numpy()))

    @cached_property
    def _median_velocity(self) -> Floats:
        return np.asarray(_recent(self.velocity[self._samples]).median())

    def _sampled(self, values: Floats, points: Integers) -> Floats:
        return _take(values, np.searchsorted(self._samples, points, side="right") - 1)

    def _a_window_earlier(self, values: Floats) -> Floats:
        earlier = np.full(values.shape, np.nan)
        earlier[self.points_per_window :] = values[: -self.points_per_window]
        return earlier


def along(vectors: Floats, direction: Floats) -> Floats:
    """The part of each vector that lies along another. Both are (..., axes)."""
    return np.asarray((vectors * direction).sum(axis=-1) / lengths(direction).clip(1e-12))


def _recent(samples: Floats | Flags, least: int = 1) -> "pd.api.typing.Rolling":
    return pd.DataFrame(samples).rolling(_SAMPLES, min_periods=least)


def _take(values: Floats, indexes: Integers) -> Floats:
    taken: Floats = values[indexes.clip(0)]
    taken[indexes < 0] = np.nan
    return taken
