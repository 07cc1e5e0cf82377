"""The speeds of watch, warning and alarm that a station's past gives, in mm/day.

With `steady` the median speed and `peak` the fastest that is usual for the station:

    watch   = min(tan 80° × steady, 1.5 × peak)
    warning = max(tan 80° × steady, 2 × peak)
    alarm   = max(tan 85° × steady, 5 × peak)

Each is then kept between fixed limits, so that no past makes a station jumpy or blind.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopecast.models.arrays import Floats, Integers

from .levels import VELOCITY_CLASSES, Limits
from .windows import Windows

VERY_SLOW, SLOW, MODERATE = (VELOCITY_CLASSES[name] for name in ("very slow", "slow", "moderate"))
TAN_80, TAN_85 = np.tan(np.radians([80, 85]))
LEAST_WATCH = TAN_80 * VERY_SLOW
# Creep is at `watch` only while it is news. Drift can make 1 mm/day look this fast.
CREEP = 1.25
# Well above that, so that no run-up goes from `normal` straight to `warning`.
LEAST_WARNING = 2.0
# Faster movement is at least `warning`.
DANGEROUS = 20.0
WATCH_PEAKS, WARNING_PEAKS, ALARM_PEAKS = 1.5, 2.0, 5.0

_PAST_WINDOWS_FOR_WATCH, _PAST_WINDOWS_FOR_WARNING, _PAST_WINDOWS_FOR_ALARM = 2, 6, 12
_PEAK_HALF_LIFE_DAYS = 5 * 365.25
# A speed has recurred once it is reached again this much later: in another wet season.
_RECURS_AFTER_DAYS = 270


@dataclass(frozen=True)
class Past:
    """What came before the present episode, at each of some points. NaN with too short a past."""

    steady: Floats
    # The fastest that is usual, and the fastest ever.
    peak: Floats
    record: Floats
    # (3, points): watch, warning and alarm.
    thresholds: Floats


class Baseline:
    """What is usual for a station over one length of window."""

    def __init__(self, windows: Windows, limits: Limits) -> None:
        self._windows, self._limits = windows, limits

    @cached_property
    def _record(self) -> Floats:
        return np.asarray(np.fmax.accumulate(self._windows.confirmed_speed))

    @cached_property
    def _peak(self) -> Floats:
        return _usual_peak(self._windows, self._record)

    def at(self, points: Integers) -> Past:
        """The past at these points, with the engineer's figures in place of the station's own."""
        windows, limits = self._windows, self._limits
        end = windows.end_of_past(points)
        past_windows = end / windows.points_per_window
        has_past = past_windows >= _PAST_WINDOWS_FOR_WATCH
        peak = np.where(has_past, self._peak[end], np.nan)
        steady = np.where(has_past, np.maximum(windows.median_speed(end), VERY_SLOW), np.nan)
        if limits.steady_mm_per_day:
            steady = np.full(len(points), limits.steady_mm_per_day)

        least_watch, least_warning, slow, dangerous, moderate = (
            windows.whole_day(speed, points)
            for speed in (LEAST_WATCH, LEAST_WARNING, SLOW, DANGEROUS, MODERATE)
        )
        # A short past shows little of what the slope can do, so the velocity classes stand in.
        least_warning = np.where(past_windows < _PAST_WINDOWS_FOR_WARNING, slow, least_warning)
        least_alarm = np.where(past_windows < _PAST_WINDOWS_FOR_ALARM, moderate, slow)
        watch = np.minimum(TAN_80 * steady, WATCH_PEAKS * peak).clip(least_watch)
        warning = np.maximum(TAN_80 * steady, WARNING_PEAKS * peak).clip(least_warning)
        alarm = np.maximum(TAN_85 * steady, ALARM_PEAKS * peak).clip(least_alarm)
        thresholds = np.array(
            [
                np.where(has_past, watch, slow),
                np.fmin(warning, dangerous),
                np.fmin(alarm, moderate),
            ]
        )
        if limits.thresholds_mm_per_day:
            thresholds.T[:] = limits.thresholds_mm_per_day
        return Past(steady, peak, self._record[end], thresholds)


def _usual_peak(windows: Windows, record: Floats) -> Floats:
    """The fastest speed so far that the thresholds allow for, fading with age.

    A speed that has recurred, as a seasonal step does, may lift `warning` up to `DANGEROUS`.
    A single surge may lift it only to `SLOW`, so it cannot hide the next.
    """
    speed, days, every = windows.confirmed_speed, windows.days, slice(None)
    seasons_ago = np.searchsorted(days, days - _RECURS_AFTER_DAYS)
    recurred = np.minimum(speed, np.where(seasons_ago > 0, record[seasons_ago - 1], 0))
    usual = np.fmax(
        np.minimum(speed, windows.whole_day(SLOW / WARNING_PEAKS, every)),
        np.minimum(recurred, windows.whole_day(DANGEROUS / WARNING_PEAKS, every)),
    )
    fading = np.exp2((days[0] - days) / _PEAK_HALF_LIFE_DAYS)
    return np.asarray(np.fmax.accumulate(usual / fading) * fading)
