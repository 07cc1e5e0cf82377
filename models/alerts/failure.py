"""Fukuzono's method: as a slope nears failure, its inverse velocity falls along a line to zero."""

import numpy as np

from slopecast.models.arrays import Floats

_LEAST_R2 = 0.9
_LEAST_MARGIN = 0.25
# Where Voight's exponent is 5/3 rather than 2, the line falls short of the failure by this factor.
_CURVED_SHORTFALL = 1.5


def failure_window(days: Floats, speed: Floats) -> Floats:
    """The earliest, likeliest and latest failure, (3, cases), in days from now.

    `speed` is (windows, cases), newest first, and `days` gives the middle of each window relative
    to now. Lines are fitted to the newest two windows, three, and so on; their spread is widened
    by half on each side, after Carlà and others. NaN where the inverse velocity is not straight,
    or reaches zero further ahead than the fit looks back.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        fits = [_line(days[:count], 1 / speed[:count]) for count in range(2, len(days) + 1)]
    zeros = np.array([zero for zero, _ in fits])
    likeliest, r2 = np.median(zeros, axis=0), fits[-1][1]
    first, last = zeros.min(axis=0), zeros.max(axis=0)
    margin = np.maximum((last - first) / 2, _LEAST_MARGIN * likeliest)
    supported = (r2 >= _LEAST_R2) & (first > 0) & (last <= -(days[0] + days[-1]))
    latest = np.maximum(last + margin, days[0] + _CURVED_SHORTFALL * (last - days[0]))
    return np.where(supported, [(first - margin).clip(0), likeliest, latest], np.nan)


def _line(days: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """Where the least-squares line reaches zero, and its R²."""
    x, y = days - days.mean(axis=0), inverse - inverse.mean(axis=0)
    xx, xy, yy = (x * x).sum(axis=0), (x * y).sum(axis=0), (y * y).sum(axis=0)
    return days.mean(axis=0) - inverse.mean(axis=0) * xx / xy, xy**2 / (xx * yy)
