"""A station's velocity over windows of a fixed number of readings, and what its past says of it."""

from functools import cached_property

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers

from .levels import RAISED, VELOCITY_CLASSES, Limits

# Readings further apart than this are surveys: none can wait for the next to confirm it.
DENSE_INTERVAL_DAYS = 3.5
VERY_SLOW, SLOW, MODERATE = (VELOCITY_CLASSES[name] for name in ("very slow", "slow", "moderate"))
TAN_80, TAN_85 = np.tan(np.radians([80, 85]))
# Multiples of the past's peak velocity.
WATCH_PEAKS, WARNING_PEAKS, ALARM_PEAKS = 1.5, 2.0, 5.0

_POINTS_PER_WINDOW = 4
# The latest windows are the present episode, which must not raise its own thresholds.
EPISODE_WINDOWS = 6
_PAST_WINDOWS_FOR_WATCH, _PAST_WINDOWS_FOR_WARNING, _PAST_WINDOWS_FOR_ALARM = 2, 6, 12
_BORNE_OUT = 3.0
# One crisis must not dull a station's thresholds for good.
_PEAK_HALF_LIFE_DAYS = 5 * 365.25
_SAMPLES = 256
_NOISE_SIGMAS = 3.0
_MEDIAN_OF_HALF_NORMAL = 0.6745


class Windows:
    """Windows of `lag` readings. Each ends at a point: every `stride`-th reading.

    Whatever is said of a point depends only on the readings up to it.
    """

    def __init__(self, days: Floats, displacement_mm: Floats, lag: int) -> None:
        self.lag = lag
        self.stride = max(lag // _POINTS_PER_WINDOW, 1)
        self.width = lag // self.stride
        self.days, self.displacement_mm = days[:: self.stride], displacement_mm[:: self.stride]
        self.span_days = self.days - _earlier(self.days, self.width)
        self.moved_mm = self.displacement_mm - _earlier(self.displacement_mm, self.width)
        self.velocity = self.moved_mm / np.where(self.span_days > 0, self.span_days, np.nan)
        self.is_survey: Flags = (self.span_days > DENSE_INTERVAL_DAYS) & (lag == 1)
        # Speed counts as far as the window before bears it out, which leaves out spikes and steps.
        before = _BORNE_OUT * _earlier(self.velocity, self.width) * np.sign(self.velocity)
        self.confirmed = np.abs(self.velocity)
        np.minimum(self.confirmed, before.clip(0), out=self.confirmed, where=~self.is_survey)
        self._record = np.fmax.accumulate(self.confirmed)
        fading = np.exp2((self.days[0] - self.days) / _PEAK_HALF_LIFE_DAYS)
        self._peak = np.fmax.accumulate(self.confirmed / fading) * fading

        # Every point at first, then ever fewer, so that a long record costs little more.
        exponents = np.arange(_SAMPLES * np.log(len(self.days)) + 1) / _SAMPLES
        samples = np.unique(np.exp(exponents).astype(np.int64))
        self._samples = np.append(0, samples[samples < len(self.days)])

    def back(self, values: Floats, points: Integers, windows: int) -> Floats:
        """The values so many windows before each point."""
        return _take(values, points - windows * self.width)

    def scatter_mm(self, points: Integers) -> Floats:
        """The movement that the readings' scatter can feign, from their third differences."""
        return self._sampled(self._scatter_mm, points - 1)

    def wander_mm(self, points: Integers) -> Floats:
        """Twice what the station moves both ways. A slope does not, so this is heat or drift."""
        return self._sampled(self._wander_mm, points - 1)

    def past(self, points: Integers, limits: Limits) -> dict[str, Floats]:
        """The thresholds, and the steady, fastest and faded peak speeds before this episode."""
        end = np.maximum(points - EPISODE_WINDOWS * self.width, (points + 1) // 2)
        windows = end / self.width
        has_past = windows >= _PAST_WINDOWS_FOR_WATCH
        peak = np.where(has_past, self._peak[end], np.nan)
        median = self._sampled(self._median_velocity, end)
        steady = np.where(has_past, np.maximum(np.abs(median), VERY_SLOW), np.nan)
        if limits.steady_mm_per_day:
            steady = np.full(len(points), limits.steady_mm_per_day)

        watch = np.minimum(TAN_80 * steady, WATCH_PEAKS * peak).clip(self.floor(points))
        warning = np.maximum(TAN_80 * steady, WARNING_PEAKS * peak)
        alarm = np.maximum(TAN_85 * steady, ALARM_PEAKS * peak)
        # A short past shows little of what the slope can do, so the velocity classes stand in.
        slow, moderate = self.floor(points, SLOW), self.floor(points, MODERATE)
        warning = warning.clip(np.where(windows < _PAST_WINDOWS_FOR_WARNING, slow, watch))
        alarm = alarm.clip(np.where(windows < _PAST_WINDOWS_FOR_ALARM, moderate, slow))
        if self.lag == 1:
            watch = np.where(np.isnan(peak), slow, watch)
            warning = np.where(np.isnan(peak), moderate, warning)
        thresholds = np.array([watch, warning, alarm])
        if limits.thresholds_mm_per_day:
            thresholds.T[:] = limits.thresholds_mm_per_day
        velocities = {"steady": steady, "peak": peak, "record": self._record[end]}
        return velocities | dict(zip(RAISED, thresholds, strict=True))

    def floor(self, points: Integers, mm_per_day: float = TAN_80 * VERY_SLOW) -> Floats:
        """A least velocity. A window shorter than a day must hold a whole day's movement."""
        return np.asarray(mm_per_day / self.span_days[points].clip(1e-9, 1))

    @cached_property
    def _scatter_mm(self) -> pd.Series:
        velocity = [self.back(self.velocity, self._samples, back) for back in range(3)]
        with np.errstate(divide="ignore"):
            a, b, c = (1 / self.back(self.span_days, self._samples, back) for back in range(3))
        gain = np.sqrt(a**2 + (a + 2 * b) ** 2 + (2 * b + c) ** 2 + c**2)
        sizes = _recent(np.abs(velocity[0] - 2 * velocity[1] + velocity[2]) / gain)
        sigma_mm = sizes.quantile(0.5, interpolation="lower") / _MEDIAN_OF_HALF_NORMAL
        # The median of a few values is itself uncertain.
        return _NOISE_SIGMAS * np.sqrt(2) * sigma_mm * (1 + 3 / sizes.count())

    @cached_property
    def _wander_mm(self) -> pd.Series:
        moved = _recent(self.moved_mm[self._samples], least=20)
        return 2 * np.minimum(moved.quantile(0.95), -moved.quantile(0.05).to_numpy())

    @cached_property
    def _median_velocity(self) -> pd.Series:
        return _recent(self.velocity[self._samples]).median()

    def _sampled(self, values: pd.Series, points: Integers) -> Floats:
        return _take(values.to_numpy(), np.searchsorted(self._samples, points, side="right") - 1)


def _recent(samples: Floats, least: int = 1) -> "pd.api.typing.Rolling":
    return pd.Series(samples).rolling(_SAMPLES, min_periods=least)


def _earlier(values: Floats, count: int) -> Floats:
    return np.concatenate([np.full(count, np.nan), values[:-count]])[: len(values)]


def _take(values: Floats, indexes: Integers) -> Floats:
    return np.where(indexes >= 0, values[indexes.clip(0)], np.nan)
