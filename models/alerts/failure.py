"""When an accelerating slope may fail.

Under Voight's law, speed grows as the time left, T, to the power -p. With s the time before now:

    speed(s) = speed(0) × (1 + s / T) ^ -p

Fukuzono's straight inverse velocity is p = 1, and a curved run-up has another p. An exponential
one is the limit of a large p, and names no time of failure at all. The law is fitted to the
newest displacements for a grid of p and T. The window spans each T that the readings allow.
"""

from itertools import count

import numpy as np

from slopecast.models.arrays import Floats, Integers

from .windows import DENSE_INTERVAL_DAYS, along

FAILURE_COLUMNS = ["failure_earliest", "failure_likeliest", "failure_latest"]

# None is exactly 1, where the integral changes form.
_POWERS = np.array([0.5, 0.62, 0.75, 0.87, 0.999, 1.2, 1.5, 2.0, 2.5, 3.0, 5.0, 20.0])
# Beyond this power, a run-up is as good as exponential.
_GREATEST_POWER = 3.0
# T, as a share of the time that the fitted readings span.
_TIMES_LEFT = np.geomspace(0.005, 20, 56)
_LEAST_READINGS, _MOST_READINGS = 5, 17
# No slope follows the law exactly: it may miss by this share of the movement, beside the noise.
_LAW_ERROR = 0.003
_LEAST_SIGMA_MM = 0.3
# In units of squared error: what a fit may add to the best, and what steady movement must add.
_ALLOWED_MISFIT, _CLEAR_ACCELERATION = 6.0, 25.0
_MARGIN = 1.3


def failure_days(days: Floats, position_mm: Floats, readings: Integers, sigma_mm: Floats) -> Floats:
    """The earliest, likeliest and latest failure, (readings, 3), in days from each reading.

    `position_mm` is (days, axes), and `sigma_mm` the noise of one reading at each of `readings`.
    The latest is NaN where the window is open-ended. All three are, where the readings are not
    dense or show no acceleration. Ever longer spans are fitted until the law no longer holds,
    and the window covers those of the last two.
    """
    failure = np.full((len(readings), 3), np.nan)
    last_window = failure.copy()
    cases = np.arange(len(readings))
    for doubling in count():
        reach = round((_LEAST_READINGS - 1) * 2 ** (doubling / 2))
        # Closer together near the newest, where the speed changes most.
        back = np.unique(np.linspace(0, reach**0.5, _MOST_READINGS) ** 2 // 1).astype(int)
        cases = cases[readings[cases] >= back[-1]]
        fitted = readings[cases, None] - back
        ago_days = days[fitted[:, :1]] - days[fitted]
        is_dense = (ago_days[:, -1] > 0) & (ago_days[:, -1] <= DENSE_INTERVAL_DAYS * back[-1])
        cases, fitted, ago_days = cases[is_dense], fitted[is_dense], ago_days[is_dense]
        if not len(cases):
            break
        behind_mm = position_mm[fitted[:, :1]] - position_mm[fitted]
        behind_mm = along(behind_mm, behind_mm[:, -1:])
        window, holds = _fit(ago_days / ago_days[:, -1:], behind_mm, sigma_mm[cases])
        window *= ago_days[:, -1:]
        # A span that reaches back before the run-up can still seem to fit, and its window is then
        # too early. So the span before it may widen the window.
        takes = np.isfinite(window[:, 1]) & (holds | np.isnan(failure[cases, 1]))
        taken, shorter = cases[takes], last_window[cases[takes]]
        failure[taken] = window[takes]
        has_shorter = np.isfinite(shorter[:, 1])
        failure[taken[has_shorter], 0] = np.minimum(window[takes], shorter)[has_shorter, 0]
        failure[taken[has_shorter], 2] = np.maximum(window[takes], shorter)[has_shorter, 2]
        last_window[cases] = window
        cases = cases[holds]
    return failure


def _fit(ago: Floats, behind_mm: Floats, sigma_mm: Floats) -> tuple[Floats, Floats]:
    """Each case's window as a share of its span, and whether the law fits it.

    Reading j of a case lay `behind_mm[:, j]` short of the newest, `ago[:, j]` spans before it.
    """
    # (cases, powers, times left, readings): the integral of the speed, up to a factor.
    exponents = (1 - _POWERS)[:, None, None].astype(np.float32)
    logs = np.log1p(ago[:, None, None, :] / _TIMES_LEFT[:, None]).astype(np.float32)
    squares = _squared_error(np.expm1(exponents * logs).astype(float), behind_mm[:, None, None])
    least, freedom = squares.min(axis=(1, 2)), ago.shape[1] - 4
    variance = sigma_mm.clip(_LEAST_SIGMA_MM) ** 2 + (_LAW_ERROR * behind_mm[:, -1]) ** 2
    holds = least <= variance * (freedom + 4 * np.sqrt(2 * freedom))
    variance = np.maximum(variance, least / freedom)
    misfit = (squares - least[:, None, None]) / variance[:, None, None]

    allowed = misfit <= _ALLOWED_MISFIT
    times = np.where(allowed, _TIMES_LEFT, np.nan)
    is_open = allowed[:, _POWERS > _GREATEST_POWER].any(axis=(1, 2)) | allowed[:, :, -1].any(axis=1)
    earliest = np.where(is_open, 0, np.nanmin(times, axis=(1, 2)) / _MARGIN - _TIMES_LEFT[0])
    latest = np.where(is_open, np.nan, np.nanmax(times, axis=(1, 2)) * _MARGIN)
    # Among the fits that are allowed, failures on record favour a power near 1.
    doubt = np.where(allowed, misfit + (np.log(_POWERS)[:, None] / 0.3) ** 2, np.inf)
    likeliest = _TIMES_LEFT[doubt.min(axis=1).argmin(axis=1)]
    accelerates = _squared_error(ago, behind_mm) - least > _CLEAR_ACCELERATION * variance
    window = np.column_stack([earliest.clip(0), likeliest, latest])
    return np.where(accelerates[:, None], window, np.nan), holds


def _squared_error(shape: Floats, values: Floats) -> Floats:
    """What is left of `values` after the best a + b × `shape`, along the last axis."""
    x, y = (each - each.mean(axis=-1, keepdims=True) for each in (shape, values))
    return np.asarray((y * y).sum(axis=-1) - (x * y).sum(axis=-1) ** 2 / (x * x).sum(axis=-1))
