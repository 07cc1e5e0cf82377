"""The vocabulary of alerts: levels, the rules that raise them, and velocity classes."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVELS = ("unknown", "normal", "watch", "warning", "alarm")
UNKNOWN, NORMAL, WATCH, WARNING, ALARM = range(len(LEVELS))
RAISED = LEVELS[WATCH:]
THRESHOLD_COLUMNS = [f"{level}_mm_per_day" for level in RAISED]

# Where each of Cruden and Varnes's classes begins, in mm/day.
VELOCITY_CLASSES = {
    "extremely slow": 0.0,
    "very slow": 16 / 365.25,
    "slow": 1600 / 365.25,
    "moderate": 13_000 / 30.44,
    "rapid": 1800.0 * 24,
    "very rapid": 3000.0 * 60 * 24,
    "extremely rapid": 5000.0 * 86_400,
}


class Rule(IntEnum):
    """What decided a level."""

    NONE = 0
    VELOCITY = 1
    JUMP = 2
    ACCELERATION = 3
    NOT_SLOWED = 4
    GAP = 5
    HALTED = 6


@dataclass(frozen=True)
class Limits:
    """What the engineer knows of a station. The rest is derived from the station's own past."""

    # Watch, warning and alarm.
    thresholds_mm_per_day: tuple[float, float, float] | None = None
    steady_mm_per_day: float | None = None
    least_movement_mm: float = 2.0
    stale_after_days: float | None = None


def level_names(levels: Any) -> NDArray[np.str_]:
    return np.asarray(np.take(LEVELS, np.asarray(levels, dtype=int)))


def rule_names(rules: Any) -> NDArray[np.str_]:
    return np.asarray(np.take([rule.name.lower() for rule in Rule], np.asarray(rules, dtype=int)))


def velocity_class(velocity_mm_per_day: Any) -> NDArray[Any]:
    """The Cruden-Varnes class of each velocity, or None where it is unknown."""
    speed = np.abs(np.asarray(velocity_mm_per_day, dtype=float))
    classes = np.searchsorted(list(VELOCITY_CLASSES.values()), speed, side="right") - 1
    return np.array([*VELOCITY_CLASSES, None])[np.where(np.isnan(speed), -1, classes)]
