"""The rules that turn one length of window into levels."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Flags, Floats, Integers

from .levels import ALARM, NORMAL, WARNING, WATCH, Limits, Rule
from .thresholds import CREEP, LEAST_WARNING, LEAST_WATCH, SLOW, WARNING_PEAKS, WATCH_PEAKS, Past
from .windows import DENSE_INTERVAL_DAYS, Windows, along

_LEAST_RISE = 1.1
_SUSTAINED_RISES, _RUNAWAY_RISES = 3, 4
_JUMP_NOISES = 2.0
_GAP_INTERVALS = 1.75
_NOT_EASING = 0.8
_LEAST_R2 = 0.9


def judge(
    windows: Windows, points: Integers, noise_mm: Floats, past: Past, limits: Limits
) -> pd.DataFrame:
    """Of these points, which moved further than `noise_mm`, those above normal.

    The result is indexed by point. It has the level, its rule, and how many times running the
    speed rose and from what.
    """
    # (windows, points): this window and those before, with speeds along the present direction.
    behind = range(_RUNAWAY_RISES + 1)
    velocity = np.array([windows.back(windows.velocity, points, back) for back in behind])
    speed = along(velocity, velocity[0])
    span_days = np.array([windows.back(windows.span_days, points, back) for back in behind])
    moved_mm = speed * span_days

    # Where readings are dense, the window before must have moved beyond the noise as well.
    is_confirmed = windows.is_survey[points] | (moved_mm[1] > noise_mm)
    confirmed = np.where(is_confirmed, windows.confirmed_speed[points], 0)
    if limits.thresholds_mm_per_day and windows.lag == 1:
        confirmed = speed[0]
    jumped = (windows.lag == 1) & (moved_mm[0] > _JUMP_NOISES * noise_mm)

    # A rise is of a tenth, and of half the noise.
    least_gain = noise_mm / 2 / span_days[:-1].clip(1e-9)
    rose = speed[:-1] > np.maximum(_LEAST_RISE * speed[1:], speed[1:].clip(0) + least_gain)
    rises = np.cumprod(rose, axis=0).sum(axis=0)
    is_dense = (span_days[:-1] <= DENSE_INTERVAL_DAYS * windows.lag).all(axis=0)
    runs_away = (rises >= _RUNAWAY_RISES) | (is_dense & _is_straight(span_days[:-1], speed[:-1]))
    by_acceleration = _acceleration(windows, points, past, speed, confirmed, runs_away)

    # Across a gap only the mean speed is known, and the station may have ended far faster.
    after_gap = (windows.lag == 1) & (span_days[0] > _GAP_INTERVALS * span_days[1:].max(axis=0))
    gained_mm = moved_mm[0] - WATCH_PEAKS * past.steady * span_days[0]
    gained = after_gap & (gained_mm > noise_mm) & (speed[0] >= windows.whole_day(CREEP, points))

    goes_on = _goes_on(windows, points)
    verdicts = {
        Rule.NONE: np.full(len(points), NORMAL),
        Rule.ACCELERATION: by_acceleration * (rises >= _SUSTAINED_RISES) * goes_on,
        Rule.VELOCITY: level_at(confirmed, past.thresholds) * goes_on,
        Rule.JUMP: (level_at(speed[0], past.thresholds) - 1) * jumped,
        Rule.GAP: WATCH * gained * (not limits.thresholds_mm_per_day),
    }
    levels = np.array(list(verdicts.values()))
    evidence = pd.DataFrame(
        {
            "level": levels.max(axis=0),
            "rule": np.array(list(verdicts))[levels.argmax(axis=0)],
            "rises": rises,
            "rose_from": np.take_along_axis(speed, rises[None], axis=0)[0],
        },
        points,
    )
    return evidence[evidence["level"] > NORMAL]


def level_at(speed: Floats, thresholds: Floats) -> Integers:
    """The highest level whose threshold, of (3, points), each speed reaches."""
    return np.asarray(np.select(list(speed >= thresholds[::-1]), [ALARM, WARNING, WATCH], NORMAL))


def _acceleration(
    windows: Windows,
    points: Integers,
    past: Past,
    speed: Floats,
    confirmed: Floats,
    runs_away: Flags,
) -> Integers:
    """The level that a sustained rise in speed gives, by how far past its usual peak it goes."""
    least_watch, least_warning, slow = (
        windows.whole_day(limit, points) for limit in (LEAST_WATCH, LEAST_WARNING, SLOW)
    )
    is_unusual = confirmed >= np.maximum(WATCH_PEAKS * past.peak, least_warning)
    is_fast = confirmed >= np.maximum(WARNING_PEAKS * past.peak, slow)
    # A seasonal step gains less and less speed as it nears its peak.
    not_easing = speed[0] - speed[1] >= _NOT_EASING * (speed[1] - speed[2])
    conditions = [is_fast & not_easing & runs_away, is_unusual, speed[0] >= least_watch]
    return np.asarray(np.select(conditions, [ALARM, WARNING, WATCH], NORMAL))


def _goes_on(windows: Windows, points: Integers) -> Flags:
    """A long window still holds movement that has ended. Its last part must keep half the pace."""
    last_mm = windows.position_mm[points] - windows.position_mm[points - 1]
    last_days = windows.days[points] - windows.days[points - 1]
    return along(last_mm, windows.velocity[points]) >= windows.speed[points] / 2 * last_days


def _is_straight(span_days: Floats, speed: Floats) -> Flags:
    """Whether the inverse velocity falls along a line, to a zero no further off than it began.

    Both arrays are (windows, points), newest first.
    """
    middle_days = span_days / 2 - span_days.cumsum(axis=0)
    inverse = 1 / np.where(speed > 0, speed, np.nan)
    x, y = middle_days - middle_days.mean(axis=0), inverse - inverse.mean(axis=0)
    xx, xy, yy = (x * x).sum(axis=0), (x * y).sum(axis=0), (y * y).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        zero_days = middle_days.mean(axis=0) - inverse.mean(axis=0) * xx / xy
    is_near = (zero_days > 0) & (zero_days <= span_days.sum(axis=0))
    return np.asarray(is_near & (xy**2 >= _LEAST_R2 * xx * yy))
