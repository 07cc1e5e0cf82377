"""Tell a logger's over-range code from a reading that happens to have the same value."""

import numpy as np
from numpy.typing import NDArray

from slopecast.models.arrays import Dates, Floats

_EITHER_SIGN = (
    *(999.9, 999.99, 999.999, 6999, 7999, 9999, 9999.9, 9999.99, 9999.999),
    *(99999, 99999.9, 99999.99, 999999, 9999999),
    *(32766, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1),
)
# They are compared with the cell as it is written, before any unit or scale. A plain 999 is too
# common a reading to be among them.
CODES = (-999, *_EITHER_SIGN, *(-code for code in _EITHER_SIGN))

_RECENT_READINGS = 10
_STEPS_ALLOWED = 5.0  # In a run-up, one step can be several times the last.
_LEAST_SLACK = 0.005  # Of the value, for a coarse instrument that has stood still.


def off_the_line(dates: Dates, values: Floats, coded: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of one station's `coded` values do not continue the line of its earlier readings.

    A code that is repeated keeps the verdict on its first row.
    """
    rejected = coded.copy()
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    stops = np.append(starts[1:], len(values))
    recent: list[int] = []
    seen = 0
    for start, stop in zip(starts[coded[starts]], stops[coded[starts]], strict=True):
        recent = [*recent, *range(seen, start)[-_RECENT_READINGS:]][-_RECENT_READINGS:]
        rows = [*recent, start]
        continues = len(recent) > 1 and _continues(dates[rows], values[rows])
        rejected[start:stop] = not continues
        seen = start if continues else stop
    return rejected


def _continues(dates: Dates, values: Floats) -> bool:
    """Whether the last step is one that the steps before it lead to, give or take their noise."""
    steps, jump = np.diff(values[:-1]), values[-1] - values[-2]
    intervals = np.diff(dates)
    stretch = max(intervals[-1] / intervals[-2], 1.0)
    # One step alone, such as the return from a dropout, sets no pace.
    latest = steps[-1] if np.ptp(np.sign(steps[-2:])) == 0 else 0.0
    reach = _STEPS_ALLOWED * stretch * np.array([0.0, np.median(steps), latest])
    noise = np.quantile(np.abs(steps - np.median(steps)), 0.5, method="lower")
    slack = 2 * _STEPS_ALLOWED * noise + _LEAST_SLACK * abs(values[-1])
    return bool(reach.min() - slack <= jump <= reach.max() + slack)
