"""One station's level at each of its readings: the highest that any length of window gives."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers, lengths

from .failure import FAILURE_COLUMNS, failure_days
from .levels import ALARM, NORMAL, THRESHOLD_COLUMNS, UNKNOWN, WARNING, WATCH, Limits, Rule
from .noise import noise_mm
from .rules import judge
from .thresholds import CREEP, Baseline
from .windows import Windows, along

_LONGEST_WINDOW_DAYS = 70.0
_FIRST_READING_WITH_A_PAST = 3
_SLOWER = 0.8
# The share of `least_movement_mm` by which a live instrument stirs.
_STIR = 0.5
# A new pace of creep is at `watch` for a week, and then is the station's pace for half a year.
_CREEP_IS_NEWS_DAYS, _CREEP_IS_USUAL_DAYS = 7, 183
_CLEAR_DIRECTION_NOISES = 3.0
_TURN_DAYS = 180
_FITS_AT_ONCE = 50


class Assessment:
    """Windows of 1, 2, 4... readings: short ones answer fast, and long ones see through noise.

    `position_mm` is (readings, axes), with east and north first where there are several.
    `sigmas` gives for each reading how many standard deviations make a movement real.
    """

    def __init__(self, days: Floats, position_mm: Floats, limits: Limits, sigmas: Floats) -> None:
        self._days, self._position_mm = days, position_mm
        self._limits, self._sigmas = limits, sigmas
        self._windows = [Windows(days, position_mm, 1)]
        while 2 * (lag := self._windows[-1].lag) < len(days):
            longer = Windows(days, position_mm, 2 * lag)
            if not (longer.span_days <= _LONGEST_WINDOW_DAYS).any():
                break
            self._windows.append(longer)
        self._baselines = [Baseline(windows, limits) for windows in self._windows]
        self._evidence = list(map(self._judge, self._windows, self._baselines))

        self.level = np.full(len(days), NORMAL, dtype=np.int8)
        self.level[: 1 if limits.thresholds_mm_per_day else _FIRST_READING_WITH_A_PAST] = UNKNOWN
        self.rule = np.full(len(days), Rule.NONE, dtype=np.int8)
        # Which length of window decided a raised level, and the speed over it.
        self._decided_by = np.zeros(len(days), dtype=np.int8)
        self._speed = np.zeros(len(days), dtype=np.float32)
        self._take_highest()
        self._creep_is_usual = self._settle_creep()
        for level in WARNING, ALARM:
            self._stand(level)

    def describe(self, readings: Integers, about_days: float) -> pd.DataFrame:
        """The level at these readings, with its rule and the figures behind it.

        The figures are those of the window that raised the level. Otherwise the window is of
        `about_days`, or longer where that is needed to see the watch threshold through the noise.
        """
        is_raised = self.level[readings] > NORMAL
        chosen = np.where(is_raised, self._decided_by[readings], 0)
        is_enough = is_raised.copy()
        for index, windows in enumerate(self._windows):
            points = readings // windows.stride
            has_past = readings >= _FIRST_READING_WITH_A_PAST * windows.lag + windows.lag // 2
            span_days = windows.span_days[points]
            is_short = span_days <= about_days * np.sqrt(2)
            takes = is_short | (~is_enough & (span_days <= _LONGEST_WINDOW_DAYS))
            takes = (takes & has_past) | (index == 0)
            chosen[takes & ~is_raised] = index
            # Only the last of the short windows, and the longer ones, need to be asked.
            if (asked := takes & (2 * span_days > about_days * np.sqrt(2))).any():
                watch = self._baselines[index].at(points[asked]).thresholds[0]
                noise = self._noise_mm(windows, points[asked])
                is_enough[asked] |= noise <= watch * span_days[asked]
        parts = [
            self._figures(index, readings[chosen == index]).set_axis(
                np.flatnonzero(chosen == index)
            )
            for index in np.unique(chosen)
        ]
        return pd.concat(parts).sort_index()

    def failure_days(self, readings: Integers) -> Floats:
        """(readings, `FAILURE_COLUMNS`), in days from each. Only `warning` and `alarm` have any."""
        failure = np.full((len(readings), len(FAILURE_COLUMNS)), np.nan)
        timed = np.flatnonzero(self.level[readings] >= WARNING)
        # The fits take memory, and a logger can be at alarm for many thousands of readings.
        for part in np.array_split(timed, len(timed) // _FITS_AT_ONCE + 1):
            sigma_mm = np.nan_to_num(self._windows[0].scatter(readings[part]).sigma_mm).max(axis=1)
            failure[part] = failure_days(self._days, self._position_mm, readings[part], sigma_mm)
        return failure

    def _judge(self, windows: Windows, baseline: Baseline) -> pd.DataFrame:
        moved_mm = lengths(windows.moved_mm)
        in_reach = (windows.span_days <= _LONGEST_WINDOW_DAYS) | (windows.lag == 1)
        points = np.flatnonzero(in_reach & (moved_mm > self._limits.least_movement_mm))
        noise = self._noise_mm(windows, points)
        is_real = moved_mm[points] > noise
        if self._limits.thresholds_mm_per_day:
            is_real |= windows.is_survey[points]
        points, noise = points[is_real], noise[is_real]
        return judge(windows, points, noise, baseline.at(points), self._limits)

    def _take_highest(self) -> None:
        for index, windows in enumerate(self._windows):
            evidence = self._evidence[index]
            # A point's verdict holds until the next point.
            rows = np.repeat(np.arange(len(evidence)), windows.stride)
            points = evidence.index.to_numpy()[rows]
            readings = points * windows.stride + np.arange(len(rows)) % windows.stride
            levels = evidence["level"].to_numpy()[rows]
            higher = (readings < len(self._days)) & (
                levels > self.level[readings.clip(0, len(self._days) - 1)]
            )
            raised = readings[higher]
            self.level[raised], self._decided_by[raised] = levels[higher], index
            self.rule[raised] = evidence["rule"].to_numpy()[rows[higher]]
            self._speed[raised] = windows.speed[points[higher]]

    def _settle_creep(self) -> Flags:
        """Lower a `watch` for creep that is no longer news, and return where creep is usual."""
        is_usual = np.zeros(len(self._days), dtype=bool)
        if self._limits.thresholds_mm_per_day:
            return is_usual
        is_creep = (self.level == WATCH) & (self._speed < CREEP)
        # A survey that shows acceleration is rare, and there may be no other warning.
        is_creep &= ~(self._windows[0].is_survey & (self.rule == Rule.ACCELERATION))
        creep_days, place = self._days[is_creep], 0
        while place < len(creep_days):
            span = creep_days[place] + np.array([_CREEP_IS_NEWS_DAYS, _CREEP_IS_USUAL_DAYS])
            is_usual[slice(*np.searchsorted(self._days, span))] = True
            place = int(np.searchsorted(creep_days, span[1]))
        self.level[is_creep & is_usual], self.rule[is_creep & is_usual] = NORMAL, Rule.NONE
        return is_usual

    def _stand(self, level: int) -> None:
        """Keep a level until the readings show movement a fifth slower than what last gave it.

        Dense readings must show that twice running. Run this for `warning` before `alarm`, so that
        a standing alarm has the last word.
        """
        # The readings below the level, and for each the last one that gave it: its cause.
        giving = np.where(self.level >= level, np.arange(len(self._days)), -1)
        last_giving = np.maximum.accumulate(giving)
        readings = np.flatnonzero((last_giving >= 0) & (giving < 0))
        causes = last_giving[readings]

        is_slower = np.zeros(len(self._days), dtype=bool)
        is_slower[readings] = self._is_slower(readings, causes)
        is_halted = self._is_halted(readings, causes, is_slower)
        is_slower[readings[is_halted]] = False
        is_shown = is_slower[readings] & (
            is_slower[readings - 1] | self._windows[0].is_survey[readings]
        )
        last_shown = np.maximum.accumulate(np.where(is_shown, readings, -1))
        stands = last_shown < causes

        readings, causes = readings[stands], causes[stands]
        self.level[readings] = level
        self.rule[readings] = np.where(is_halted[stands], Rule.HALTED, Rule.NOT_SLOWED)
        self._decided_by[readings] = self._decided_by[causes]
        self._speed[readings] = self._speed[causes]

    def _is_slower(self, readings: Integers, causes: Integers) -> Flags:
        """Whether any window shows less speed than the cause had.

        A window longer than the one that decided the cause must lie after it, or it would only
        be showing the calm before.
        """
        decided_by = self._decided_by[causes]
        is_slower = np.zeros(len(readings), dtype=bool)
        for index, windows in enumerate(self._windows):
            first_reading = readings // windows.stride * windows.stride - windows.lag
            asked = np.flatnonzero(~is_slower & ((decided_by >= index) | (first_reading >= causes)))
            points, cause = readings[asked] // windows.stride, causes[asked]
            span_days = windows.span_days[points].clip(1e-9)
            # Over the same time, two speeds are equally sure. Any other must allow for the noise.
            is_as_long = 2 * span_days > windows.span_days[cause // windows.stride]
            is_alike = (decided_by[asked] == index) & is_as_long
            doubt = np.where(is_alike, 0, self._noise_mm(windows, points) / span_days)
            is_slower[asked] = windows.speed[points] + doubt < _SLOWER * self._speed[cause]
        return is_slower

    def _is_halted(self, readings: Integers, causes: Integers, is_slower: Flags) -> Flags:
        """Whether the station has not stirred since the cause, or its last step at full speed.

        A slope slows down, where an instrument that snaps or runs out of travel stops dead. So
        does a slope after a single jump, which is therefore let off.
        """
        single = self._windows[0]
        is_fast = lengths(single.moved_mm[readings]) > self._noise_mm(single, readings)
        last_fast = np.maximum.accumulate(np.where(is_fast & ~is_slower[readings], readings, -1))
        since = np.maximum(causes, last_fast)
        stir_mm = _STIR * self._limits.least_movement_mm
        stirs = lengths(self._position_mm[readings] - self._position_mm[since]) > stir_mm
        last_stir = np.maximum.accumulate(np.where(stirs, readings, -1))
        return np.asarray(
            (last_stir <= since) & (since < readings) & (self.rule[causes] != Rule.JUMP)
        )

    def _figures(self, index: int, readings: Integers) -> pd.DataFrame:
        windows = self._windows[index]
        points = readings // windows.stride
        past, noise = self._baselines[index].at(points), self._noise_mm(windows, points)
        velocity, speed = windows.velocity[points], windows.speed[points]
        is_real = speed * windows.span_days[points] > noise
        thresholds = past.thresholds
        thresholds[0] = np.maximum(thresholds[0], CREEP * self._creep_is_usual[readings])
        rises = self._evidence[index].reindex(points)
        return pd.DataFrame(
            {
                "level": self.level[readings],
                "rule": self.rule[readings],
                "velocity_mm_per_day": velocity[:, 0] if velocity.shape[1] == 1 else speed,
                "window_days": windows.span_days[points],
                "tangential_angle_deg": np.where(
                    is_real, np.degrees(np.arctan(speed / past.steady)), np.nan
                ),
                "noise_mm": noise,
                **dict(zip(THRESHOLD_COLUMNS, thresholds, strict=True)),
                **self._direction(windows, points, noise),
                "record_mm_per_day": np.where(np.isnan(past.peak), np.nan, past.record),
                "rises": rises["rises"].to_numpy(),
                "rose_from": rises["rose_from"].to_numpy(),
            }
        )

    def _direction(self, windows: Windows, points: Integers, noise: Floats) -> dict[str, Floats]:
        """Where the window's movement points, and its angle to all much earlier movement."""
        moved_mm = windows.moved_mm[points]
        # A slow turn would drag a nearer reference round with it.
        season_ago = np.searchsorted(windows.days, windows.days[points] - _TURN_DAYS)
        reference = np.minimum(windows.end_of_past(points), np.maximum(season_ago, points // 2))
        earlier_mm = windows.position_mm[reference] - windows.position_mm[0]
        least_mm = _CLEAR_DIRECTION_NOISES * noise
        is_clear = (lengths(moved_mm) > least_mm) & (moved_mm.shape[1] > 1)
        moved_mm = np.where(is_clear[:, None], moved_mm, np.nan)
        east, north, up = np.pad(moved_mm, ((0, 0), (0, 3 - moved_mm.shape[1]))).T
        cosine = (along(moved_mm, earlier_mm) / lengths(moved_mm)).clip(-1, 1)
        return {
            "direction_deg": np.degrees(np.arctan2(east, north)) % 360,
            "plunge_deg": np.degrees(np.arctan2(-up, np.hypot(east, north))) + 0.0,
            "turned_deg": np.where(
                lengths(earlier_mm) > least_mm, np.degrees(np.arccos(cosine)), np.nan
            ),
        }

    def _noise_mm(self, windows: Windows, points: Integers) -> Floats:
        sigmas = self._sigmas[points * windows.stride]
        return noise_mm(self._windows[0], windows, points, sigmas, self._limits.least_movement_mm)
