"""Why a level was given, in plain words."""

import math
from typing import Any

from .levels import LEVELS, NORMAL, RAISED, UNKNOWN, WARNING, Rule

NO_READING = "No reading since"
STANDS = "stands from its last good reading"
LOOKS_STUCK = "The sensor looks stuck: it repeats one value exactly."
SHIFTED = "The instrument was reset or shifted, so its last movement is unknown."
TOO_FEW_READINGS = "Too few readings so far to tell usual movement from unusual."
_DAYS_PER_UNIT = {"day": 1, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
_LEAST_TURN_DEG = 30


def explain(figures: Any, thresholds_given: bool) -> str:
    """The reason for a level, from a row of `Assessment.describe`."""
    if figures.level == UNKNOWN:
        return TOO_FEW_READINGS
    speed, span = abs(figures.velocity_mm_per_day), duration(figures.window_days)
    moved_mm, moving = speed * figures.window_days, f"{figure(speed)} mm/day over {span}"
    whose = "the engineer's" if thresholds_given else "its"
    thresholds = {name: getattr(figures, f"{name}_mm_per_day") for name in RAISED}
    level = LEVELS[figures.level]
    passed = [name for name in RAISED[figures.level - NORMAL :] if speed >= thresholds[name]]

    def threshold(name: str) -> str:
        return f"{whose} {name} threshold of {figure(thresholds[name])} mm/day"

    match figures.rule:
        case Rule.ACCELERATION:
            start = figure(max(figures.rose_from, 0))
            reason = f"Accelerating: velocity rose {figures.rises:.0f} times running, from {start}"
            reason += f" to {moving}."
        case Rule.JUMP:
            reason = f"Jumped {figure(moved_mm)} mm in {span}."
        case Rule.GAP:
            reason = f"Moved faster than usual while it was not read: {moving}."
        case Rule.HALTED:
            return (
                f"It stopped dead at {level}, so the sensor may be stuck or broken. The {level} "
                "stands until it is seen to move again, more slowly."
            )
        case Rule.NOT_SLOWED:
            reason = f"The readings since the {level} do not yet show slower movement: {moving}."
        case Rule.VELOCITY:
            reason = f"Moving at {moving}, past {threshold(level)}."
        case _ if moved_mm <= figures.noise_mm:
            noise = figure(figures.noise_mm)
            return f"Moved {figure(moved_mm)} mm in {span}, within the noise of {noise} mm."
        case _:
            reason = f"Moving at {moving}, with no sustained acceleration."
    if passed:
        doubt = "rests on one reading" if figures.rule == Rule.JUMP else "is not sustained"
        reason += f" That is past {threshold(passed[-1])}, but {doubt}."
    return " ".join([reason, *_context(figures, speed)])


def without_news(cause: str, level: int, last_reason: str) -> str:
    """The reason for a level when, for this cause, no good reading has followed the last."""
    if level < WARNING:
        return cause
    return f"{cause} The {LEVELS[level]} {STANDS}: {last_reason}"


def _context(figures: Any, speed: float) -> list[str]:
    context = []
    record, angle = figures.record_mm_per_day, figures.tangential_angle_deg
    if figures.rule not in (Rule.NONE, Rule.JUMP) and not math.isnan(record + angle):
        versus = "Faster than" if speed > record else "Within"
        context.append(
            f"{versus} its earlier peak of {figure(record)} mm/day; tangential angle {angle:.0f}°."
        )
    if figures.turned_deg >= _LEAST_TURN_DEG:
        plunge = figures.plunge_deg
        dip = f", {abs(plunge):.0f}° {'down' if plunge > 0 else 'up'}" if abs(plunge) >= 10 else ""
        context.append(
            f"It has turned by {figures.turned_deg:.0f}°, and now heads "
            f"{figures.direction_deg:.0f}° from north{dip}."
        )
    return context


def figure(value: float) -> str:
    """A number with no more digits than a reading supports."""
    size = abs(value)
    return f"{value:,.{0 if size >= 10 or size == 0 else 1 if size >= 1 else 2}f}"


def duration(days: float) -> str:
    unit = next((unit for unit, size in _DAYS_PER_UNIT.items() if days >= 0.95 * size), "second")
    count = float(f"{days / _DAYS_PER_UNIT[unit]:.2g}") if days < 10 else round(days)
    return f"{count:,g} {unit}{'' if count == 1 else 's'}"
