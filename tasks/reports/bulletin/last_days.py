"""A station's last readings at their true times, with inverse velocity and the failure window.

The template draws this chart, not matplotlib: it must be on the page the moment that a level is
published. Places are percentages of a panel, so that its labels keep their size on a phone.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.record.screening import ACCEPTED, positions_mm

_DAY = pd.Timedelta(days=1)
_LEAST_SPAN = pd.Timedelta(days=7)
_INTERVALS_SHOWN = 12
_LEAST_READINGS = 4
_MOST_MARKERS, _MOST_VERTICES, _MOST_VELOCITIES = 60, 600, 40
_HOURS_PER_TICK = [1, 2, 3, 6, 12, *(24 * days for days in (1, 2, 3, 7, 14, 28, 56, 91, 182, 365))]
_MOST_TIME_TICKS, _MOST_VALUE_TICKS = 5, 4


def last_days(readings: pd.DataFrame, latest: Any, with_window: bool) -> dict[str, Any] | None:
    """The chart of one station's `readings`, whose last row of `alerts` is `latest`."""
    rows = readings[(readings["status"] == ACCEPTED) & (readings["date"] <= latest.reading_time)]
    if len(rows) < 2:
        return None
    rows = _recent(rows, latest.window_days)
    days = ((rows["date"] - latest.reading_time) / _DAY).to_numpy()
    window = _window_days(latest) if with_window else None
    # The future takes at most half of the chart, however far off the window's end lies.
    ahead = min(1.15 * window[1], -days[0]) if window else 0
    margin = 0.04 * -days[0]
    span = days[0] - margin, max(ahead, margin)

    def across(values: Any) -> Any:
        return np.round(100 * (np.asarray(values) - span[0]) / (span[1] - span[0]), 2)

    middles, inverse = inverse_velocity(days, rows, np.nan_to_num(latest.noise_mm))
    panels = [_panel("Displacement (mm)", across(days), rows["displacement_mm"].to_numpy())]
    if len(inverse) > 1:
        panels.append(
            _panel("Inverse velocity (days/mm)", across(middles), inverse, from_zero=True)
        )
    times = _time_ticks(*(latest.reading_time + end * _DAY for end in span))
    return {
        "panels": panels,
        "ticks": [(across((time - latest.reading_time) / _DAY), text) for time, text in times],
        "window": window and window[0] < span[1] and across(window).clip(0, 100).tolist(),
        "runs_on": bool(window and window[1] > span[1]),
    }


def inverse_velocity(days: Floats, rows: pd.DataFrame, noise_mm: float) -> tuple[Floats, Floats]:
    """The middle of each step, and its days per millimetre.

    Steps run back from the newest reading, and each is long enough to move beyond the noise.
    None spans an instrument's offset.
    """
    position_mm, after_offset = positions_mm(rows), rows["after_offset"].to_numpy()
    least_days = (days[-1] - days[0]) / _MOST_VELOCITIES
    steps, end = [], len(days) - 1
    for start in reversed(range(end)):
        took_days = days[end] - days[start]
        if after_offset[start + 1]:
            end = start
        elif took_days >= least_days:
            moved_mm = math.dist(position_mm[end], position_mm[start])
            if moved_mm > noise_mm:
                steps.append((days[start] + took_days / 2, took_days / moved_mm))
                end = start
    middles, inverse = np.reshape(steps[::-1], (-1, 2)).T
    return middles, inverse


def _recent(rows: pd.DataFrame, window_days: float) -> pd.DataFrame:
    """A week, a dozen of the newest intervals, or three of the level's windows: the longest."""
    interval = rows["date"].tail(_LEAST_READINGS).diff().median()
    span = max(_LEAST_SPAN, _INTERVALS_SHOWN * interval, 3 * np.nan_to_num(window_days) * _DAY)
    within = int((rows["date"] >= rows["date"].iloc[-1] - span).sum())
    return rows.tail(max(within, _LEAST_READINGS))


def _window_days(latest: Any) -> tuple[float, float]:
    """When the failure window opens and closes, from the newest reading. It may never close."""
    opens = (latest.failure_earliest - latest.reading_time) / _DAY
    if pd.isna(latest.failure_latest):
        return opens, math.inf
    return opens, (latest.failure_latest - latest.reading_time) / _DAY


def _panel(title: str, x: Floats, values: Floats, from_zero: bool = False) -> dict[str, Any]:
    low, high = 0 if from_zero else values.min(), values.max()
    rough = ((high - low) or 1) / (_MOST_VALUE_TICKS - 1)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= rough)
    first = math.floor(low / step)
    ticks = step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)

    def down(heights: Floats) -> list[float]:
        return list(np.round(100 * (ticks[-1] - heights) / (ticks[-1] - ticks[0]), 2).tolist())

    points = list(zip(x.tolist(), down(values), strict=True))
    decimals = max(-math.floor(math.log10(step)), 0)
    labels = [f"{tick:z,.{decimals}f}".replace("-", "−") for tick in ticks]
    # Thinned from the newest back, so that the newest is always drawn.
    vertices = points[:: -math.ceil(len(points) / _MOST_VERTICES)]
    return {
        "title": title,
        "ticks": list(zip(down(ticks), labels, strict=True)),
        "line": " ".join(f"{across},{height}" for across, height in vertices),
        "markers": points if len(points) <= _MOST_MARKERS else points[-1:],
    }


def _time_ticks(start: pd.Timestamp, end: pd.Timestamp) -> list[tuple[pd.Timestamp, str]]:
    least = (end - start) / pd.Timedelta(hours=_MOST_TIME_TICKS)
    hours = next((hours for hours in _HOURS_PER_TICK if hours >= least), 24 * math.ceil(least / 24))
    times = pd.date_range(start.ceil(f"{min(hours, 24)}h"), end, freq=f"{hours}h")
    if hours > 24 * 31:
        return [(time, f"{time:%b %Y}") for time in times]
    return [(time, f"{time:%H:%M}" if time.hour else f"{time.day} {time:%b}") for time in times]
