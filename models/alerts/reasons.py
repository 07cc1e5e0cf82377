"""Why a level was given, in plain words."""

import math
from typing import Any

from .levels import LEVELS, Rule, velocity_class

TOO_FEW_READINGS = "Too few readings so far to tell usual movement from unusual."
_DAYS_PER_UNIT = {"day": 1, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}


def explain(evidence: Any, thresholds_given: bool) -> str:
    """The reason for a raised level, from a row of `rules.judge`."""
    speed, span = abs(evidence.velocity), duration(evidence.window_days)
    moving = f"{figure(speed)} mm/day over {span} ({velocity_class(speed)})"
    match evidence.rule:
        case Rule.ACCELERATION:
            start = figure(max(evidence.rose_from, 0))
            reason = f"Accelerating: velocity rose {evidence.rises} times running, from {start}"
            reason += f" to {moving}."
        case Rule.JUMP:
            reason = (
                f"Jumped {figure(speed * evidence.window_days)} mm in {span}, which is past the "
                f"{LEVELS[evidence.level + 1]} threshold, but rests on one reading."
            )
        case Rule.NOT_SLOWED:
            reason = f"Has not slowed since the alarm was raised: {moving}."
        case _:
            level = LEVELS[evidence.level]
            whose = "the engineer's" if thresholds_given else "its"
            threshold = figure(getattr(evidence, level))
            reason = f"Moving at {moving}, past {whose} {level} threshold of {threshold} mm/day."
    return " ".join([reason, *_context(evidence, speed)])


def _context(evidence: Any, speed: float) -> list[str]:
    if math.isnan(evidence.peak) or evidence.rule == Rule.JUMP:
        return []
    angle = math.degrees(math.atan(speed / evidence.steady))
    versus = "Faster than" if speed > evidence.record else "Within"
    return [
        f"{versus} its earlier peak of {figure(evidence.record)} mm/day; "
        f"tangential angle {angle:.0f}°."
    ]


def explain_normal(velocity: float, window_days: float, noise_mm: float) -> str:
    moved_mm, span = abs(velocity) * window_days, duration(window_days)
    if moved_mm <= noise_mm:
        return f"Moved {figure(moved_mm)} mm in {span}, within the noise of {figure(noise_mm)} mm."
    return (
        f"Moving at {figure(abs(velocity))} mm/day over {span}, with no threshold passed "
        "for long enough and no sustained acceleration."
    )


def figure(value: float) -> str:
    """A number with no more digits than a reading supports."""
    size = abs(value)
    return f"{value:,.{0 if size >= 10 or size == 0 else 1 if size >= 1 else 2}f}"


def duration(days: float) -> str:
    unit = next((unit for unit, size in _DAYS_PER_UNIT.items() if days >= 0.95 * size), "second")
    count = float(f"{days / _DAYS_PER_UNIT[unit]:.2g}") if days < 10 else round(days)
    return f"{count:,g} {unit}{'' if count == 1 else 's'}"
