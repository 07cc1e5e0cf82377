"""Conformal intervals around the issued forecast, from the errors of those issued before.

Errors are measured on a scale that is linear where survey noise dominates and a cube root where
the slope moves. So intervals are narrow and even in the quiet season, and wide and skewed towards
more movement in the other.
"""

import numpy as np

from slopecast.models.arrays import Floats

from .cases import Cases

# In the order of `scoring.QUANTITIES`, after the point.
LEVELS = np.array([0.1, 0.9, 0.025, 0.975])

_KNEE_NOISES = 4.0
_POWER = 1 / 3
_SPREAD_HALF_LIFE_PERIODS = 8
_SCORE_HALF_LIFE_PERIODS = 24
_FIRST_SPREAD = 0.6
_LEAST_SPREAD = 1e-6
# Cases' worth of the site's spread that a station borrows, until it has its own.
_BORROWED_CASES = 3
_KEPT_PER_CASE = 0.6
# Until errors are plentiful, their quantiles lean on those of a Laplace distribution.
PRIOR_QUANTILES = np.sign(0.5 - LEVELS) * np.log(2 * np.minimum(LEVELS, 1 - LEVELS))
_PRIOR_ORIGINS = 15
# A surge after a calm spell scores so high that it alone would set a tail for years.
_SHARES_OF_PRIOR = 0.3, 1.6


def _compressed(moved_mm: Floats, noise_mm: Floats) -> Floats:
    knees = moved_mm / (_KNEE_NOISES * noise_mm[:, None])
    return np.asarray(np.sign(knees) * ((1 + np.abs(knees)) ** _POWER - 1) / _POWER)


def _restored(values: Floats, noise_mm: Floats) -> Floats:
    knees = np.sign(values) * ((1 + _POWER * np.abs(values)) ** (1 / _POWER) - 1)
    return np.asarray(knees * _KNEE_NOISES * noise_mm[:, None, None])


def bounds_mm(
    cases: Cases, issued_mm: Floats, spreads: Floats, move_mm: Floats, noise_mm: Floats
) -> tuple[Floats, Floats]:
    """Bounds on the movement, (stations, horizon, `LEVELS`), and the spread that they rest on.

    `issued_mm` and `spreads` are the movement forecast for each case, and the spread given then.
    """
    errors = _compressed(cases.moved_mm, noise_mm) - _compressed(issued_mm, noise_mm)
    known = cases.known & np.isfinite(errors)
    weights = cases.recency(_SPREAD_HALF_LIFE_PERIODS) * known
    spread = _spread(np.abs(np.where(known, errors, 0)), weights)
    quantiles = _quantiles(
        (errors / spreads)[known],
        cases.recency(_SCORE_HALF_LIFE_PERIODS)[known],
        origins=int(known.any(axis=(1, 2)).sum()),
    )
    limits = _compressed(move_mm, noise_mm)[..., None] + spread[..., None] * quantiles
    return _restored(limits, noise_mm), spread


def _spread(sizes: Floats, weights: Floats) -> Floats:
    """The recent mean size of each station's and horizon's errors, drawn towards the site's."""
    total, count = (weights * sizes).sum(axis=0), weights.sum(axis=0)
    first = _KEPT_PER_CASE ** count.max(axis=0)
    site = (total.sum(axis=0) + first * _FIRST_SPREAD) / (count.sum(axis=0) + first)
    borrowed = _BORROWED_CASES * _KEPT_PER_CASE**count
    return np.asarray(np.maximum((total + borrowed * site) / (count + borrowed), _LEAST_SPREAD))


def _quantiles(scores: Floats, weights: Floats, origins: int) -> Floats:
    """Quantiles that are ordered, and lie on their own side of the forecast."""
    if not origins:
        return np.asarray(PRIOR_QUANTILES)
    seen = np.quantile(scores, LEVELS, weights=weights, method="inverted_cdf")
    seen_share = origins / (origins + _PRIOR_ORIGINS)
    ratios = seen_share * seen / PRIOR_QUANTILES + 1 - seen_share
    return np.asarray(np.clip(ratios, *_SHARES_OF_PRIOR) * PRIOR_QUANTILES)
