"""The rules that turn one length of window into levels."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers

from .failure import failure_window
from .levels import ALARM, NORMAL, RAISED, WARNING, WATCH, Limits, Rule
from .windows import DENSE_INTERVAL_DAYS, EPISODE_WINDOWS, SLOW, WARNING_PEAKS, WATCH_PEAKS, Windows

FAILURE_COLUMNS = ["failure_earliest", "failure_likeliest", "failure_latest"]

_LEAST_RISE = 1.1
_SUSTAINED_RISES = 3
_JUMP_NOISES = 2.0
_NOT_SLOWED = 0.8


def judge(windows: Windows, points: Integers, noise_mm: Floats, limits: Limits) -> pd.DataFrame:
    """Of these points, which moved further than `noise_mm`, those above normal, with evidence.

    Velocities are in mm/day, and failure times in days from the point.
    """
    past = windows.past(points, limits)
    direction = np.sign(windows.velocity[points])
    behind = range(_SUSTAINED_RISES + 2)
    speed = np.array([windows.back(windows.velocity, points, back) for back in behind]) * direction
    span_days = np.array([windows.back(windows.span_days, points, back) for back in behind])
    goes_on = _goes_on(windows, points, speed[0], direction)

    is_confirmed = windows.is_survey[points] | (speed[1] * span_days[1] > noise_mm)
    confirmed = np.where(is_confirmed, windows.confirmed[points], 0)
    if limits.thresholds_mm_per_day and windows.lag == 1:
        confirmed = speed[0]
    by_velocity = _passed(confirmed, past)
    jumped = (windows.lag == 1) & (speed[0] * span_days[0] > _JUMP_NOISES * noise_mm)

    rose = speed[:-1] > np.maximum(
        _LEAST_RISE * speed[1:], speed[1:].clip(0) + noise_mm / 2 / span_days[:-1].clip(1e-9)
    )
    rises = np.cumprod(rose, axis=0).sum(axis=0)
    accelerating = (rises >= _SUSTAINED_RISES) & (speed[0] >= windows.floor(points))
    failure = _failure(speed, span_days, windows.lag, accelerating)
    unprecedented = confirmed >= WATCH_PEAKS * past["peak"]
    fast = confirmed >= np.maximum(WARNING_PEAKS * past["peak"], windows.floor(points, SLOW))
    # A seasonal step gains less and less speed as it nears its peak.
    not_easing = speed[0] - speed[1] >= _NOT_SLOWED * (speed[1] - speed[2])
    runs_away = fast & not_easing & ((rises > _SUSTAINED_RISES) | np.isfinite(failure[1]))
    by_acceleration = accelerating * np.select([runs_away, unprecedented], [ALARM, WARNING], WATCH)

    verdicts = {
        Rule.NONE: np.full(len(points), NORMAL),
        Rule.ACCELERATION: by_acceleration * goes_on,
        Rule.VELOCITY: by_velocity * goes_on,
        Rule.JUMP: (_passed(speed[0], past) - 1) * jumped,
    }
    level = np.max(list(verdicts.values()), axis=0)
    verdicts[Rule.NOT_SLOWED] = ALARM * goes_on * _not_slowed(windows, points, level, speed[0])
    levels = np.array(list(verdicts.values()))
    level = levels.max(axis=0)
    evidence = past | {
        "level": level,
        "rule": np.array(list(verdicts))[levels.argmax(axis=0)],
        "velocity": windows.velocity[points],
        "window_days": span_days[0],
        "rises": rises,
        "rose_from": np.take_along_axis(speed, rises[None], axis=0)[0],
        **dict(zip(FAILURE_COLUMNS, np.where(level >= WARNING, failure, np.nan), strict=True)),
    }
    raised = level > NORMAL
    return pd.DataFrame({name: each[raised] for name, each in evidence.items()}, points[raised])


def _passed(speed: Floats, past: dict[str, Floats]) -> Integers:
    """The highest level whose threshold each speed reaches."""
    reached = [speed >= past[level] for level in reversed(RAISED)]
    return np.asarray(np.select(reached, [ALARM, WARNING, WATCH], NORMAL))


def _goes_on(windows: Windows, points: Integers, speed: Floats, direction: Floats) -> Flags:
    """A long window still holds movement that has ended. Its last part must keep half the pace."""
    moved_mm = windows.displacement_mm[points] - windows.displacement_mm[points - 1]
    return moved_mm * direction >= speed / 2 * (windows.days[points] - windows.days[points - 1])


def _failure(speed: Floats, span_days: Floats, lag: int, accelerating: Flags) -> Floats:
    fitted = slice(_SUSTAINED_RISES + 1)
    dense = (span_days[fitted] <= DENSE_INTERVAL_DAYS * lag).all(axis=0)
    cases = accelerating & dense & (speed[_SUSTAINED_RISES] > 0)
    spans = span_days[fitted, cases]
    failure = np.full((len(FAILURE_COLUMNS), len(cases)), np.nan)
    failure[:, cases] = failure_window(spans / 2 - spans.cumsum(axis=0), speed[fitted, cases])
    return failure


def _not_slowed(windows: Windows, points: Integers, level: Integers, speed: Floats) -> Flags:
    """An alarm stands for the length of an episode, unless the station slows."""
    raised = np.maximum.accumulate(np.where(level == ALARM, np.arange(len(points)), -1))
    recent = (raised >= 0) & (points - points[raised] <= EPISODE_WINDOWS * windows.width)
    return np.asarray(recent & (speed >= _NOT_SLOWED * speed[raised]))
