"""One station's level at each of its readings: the highest that any length of window gives."""

from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats, Integers

from .levels import (
    NORMAL,
    RAISED,
    THRESHOLD_COLUMNS,
    UNKNOWN,
    Limits,
    Rule,
    level_names,
    velocity_class,
)
from .reasons import TOO_FEW_READINGS, explain
from .rules import FAILURE_COLUMNS, judge
from .windows import Windows

_LONGEST_WINDOW_DAYS = 70.0
_FIRST_READING_WITH_A_PAST = 3
_SECONDS_PER_DAY = 86_400


def replay(times: Any, displacement_mm: Any, limits: Limits | None = None) -> pd.DataFrame:
    """The level at each reading of one instrument, from that reading and those before it.

    `times` are datetimes, or seconds from any start; failure times come back in the same form.
    Blank readings are dropped, and the others are taken as they are, unscreened.
    """
    table = pd.DataFrame(
        {"time": pd.Series(times).array, "displacement_mm": np.asarray(displacement_mm, float)}
    )
    table = table.dropna().sort_values("time", kind="stable", ignore_index=True)
    if table.empty:
        raise ValueError("There is no reading with both a time and a displacement.")
    time = table["time"]
    in_seconds = pd.api.types.is_numeric_dtype(time)
    day = _SECONDS_PER_DAY if in_seconds else pd.Timedelta(days=1)
    days = (time - time[0]) / day
    assessment = Assessment(
        np.asarray(days, float), table["displacement_mm"].to_numpy(), limits or Limits()
    )
    found = assessment.describe(np.arange(len(table)))
    for column in FAILURE_COLUMNS:
        found[column] = time + found[column] * day
    return table.join(found.assign(level=level_names(found["level"])))


class Assessment:
    """Windows of 1, 2, 4... readings: short ones answer fast, and long ones see through noise."""

    def __init__(self, days: Floats, displacement_mm: Floats, limits: Limits) -> None:
        self.days, self.displacement_mm, self.limits = days, displacement_mm, limits
        self.level = np.full(len(days), NORMAL, dtype=np.int8)
        self.level[: 1 if limits.thresholds_mm_per_day else _FIRST_READING_WITH_A_PAST] = UNKNOWN
        self._windows = [Windows(days, displacement_mm, 1)]
        while 2 * (lag := self._windows[-1].lag) < len(days):
            longer = Windows(days, displacement_mm, 2 * lag)
            if not (longer.span_days <= _LONGEST_WINDOW_DAYS).any():
                break
            self._windows.append(longer)

        judged = ((windows, self._raise(windows)) for windows in self._windows)
        self._raised = [(windows, raised) for windows, raised in judged if len(raised)]
        self._decided_by = np.full(len(days), -1, dtype=np.int8)
        for index, (windows, raised) in enumerate(self._raised):
            # A point's verdict stands until the next point.
            readings = raised.index.to_numpy()[:, None] * windows.stride + np.arange(windows.stride)
            levels = np.broadcast_to(raised["level"].to_numpy()[:, None], readings.shape)
            higher = (readings < len(days)) & (levels > self.level[readings.clip(0, len(days) - 1)])
            self.level[readings[higher]] = levels[higher]
            self._decided_by[readings[higher]] = index

    def describe(self, readings: Integers) -> pd.DataFrame:
        """The level at these readings, with its rule and reason, and any failure window in days."""
        table = pd.DataFrame({"level": self.level[readings], "rule": Rule.NONE.value})
        reasons = np.where(table["level"] == UNKNOWN, TOO_FEW_READINGS, "").astype(object)
        failure = np.full((len(readings), len(FAILURE_COLUMNS)), np.nan)
        given = self.limits.thresholds_mm_per_day is not None
        for index, (windows, raised) in enumerate(self._raised):
            points = readings // windows.stride
            if (decided := self._decided_by[readings] == index).any():
                evidence = raised.loc[points[decided]]
                reasons[decided] = [explain(row, given) for row in evidence.itertuples()]
                table.loc[decided, "rule"] = evidence["rule"].to_numpy()
            # The shortest window that supports a fit is the most up to date.
            age_days = self.days[readings] - windows.days[points]
            ahead = raised[FAILURE_COLUMNS].reindex(points).to_numpy() - age_days[:, None]
            takes = np.isnan(failure[:, 1]) & (ahead[:, 1] > 0)
            failure[takes] = ahead[takes].clip(0)
        table["rule"] = np.array([rule.name.lower() for rule in Rule])[table["rule"]]
        table[FAILURE_COLUMNS] = failure
        return table.assign(reason=reasons)

    def measure(self, readings: Integers, about_days: float) -> pd.DataFrame:
        """Velocity and thresholds at these readings, over a window of about so many days."""
        chosen = np.zeros(len(readings), dtype=int)
        for index, windows in enumerate(self._windows):
            points = readings // windows.stride
            has_past = readings >= _FIRST_READING_WITH_A_PAST * windows.lag + windows.lag // 2
            chosen[has_past & (windows.span_days[points] <= about_days * np.sqrt(2))] = index
        parts = [
            self._measure(self._windows[index], readings[chosen == index]).set_axis(
                np.flatnonzero(chosen == index)
            )
            for index in np.unique(chosen)
        ]
        return pd.concat(parts).sort_index()

    def _measure(self, windows: Windows, readings: Integers) -> pd.DataFrame:
        points, starts = readings // windows.stride, (readings - windows.lag).clip(0)
        span_days = self.days[readings] - self.days[starts]
        span_days[span_days <= 0] = np.nan
        velocity = (self.displacement_mm[readings] - self.displacement_mm[starts]) / span_days
        past, noise_mm = windows.past(points, self.limits), self._noise_mm(windows, points)
        angle = np.degrees(np.arctan(np.abs(velocity) / past["steady"]))
        least = 0 if self.limits.thresholds_mm_per_day else noise_mm / span_days
        thresholds = np.maximum([past[level] for level in RAISED], least)
        return pd.DataFrame(
            {
                "velocity_mm_per_day": velocity,
                "window_days": span_days,
                "velocity_class": pd.array(velocity_class(velocity), dtype="str"),
                "tangential_angle_deg": np.where(
                    np.abs(velocity) * span_days > noise_mm, angle, np.nan
                ),
                "noise_mm": noise_mm,
                **dict(zip(THRESHOLD_COLUMNS, thresholds, strict=True)),
            }
        )

    def _raise(self, windows: Windows) -> pd.DataFrame:
        """The evidence at each point that is above normal."""
        moved_mm = np.abs(windows.moved_mm)
        in_reach = (windows.span_days <= _LONGEST_WINDOW_DAYS) | (windows.lag == 1)
        points = np.flatnonzero(in_reach & (moved_mm > self.limits.least_movement_mm))
        noise_mm = self._noise_mm(windows, points)
        real = moved_mm[points] > noise_mm
        if self.limits.thresholds_mm_per_day:
            real |= windows.is_survey[points]
        return judge(windows, points[real], noise_mm[real], self.limits)

    def _noise_mm(self, windows: Windows, points: Integers) -> Floats:
        scatter_mm = self._windows[0].scatter_mm(points * windows.stride)
        noise_mm = np.fmax(scatter_mm, windows.wander_mm(points))
        return np.asarray(np.fmax(noise_mm, self.limits.least_movement_mm))
