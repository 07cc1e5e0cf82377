"""Conformal intervals around the issued forecast, from the errors of those issued before.

Errors are measured on a scale that is linear where survey noise dominates and a cube root where
the slope moves. So intervals are narrow and even in the quiet season, and wide and skewed towards
more movement in the other. For movement x from the origin, in mm:

    g(x)   = 3 sign(x) × ((1 + |x| / (4 × survey noise)) ^ ⅓ − 1)
    error  = g(observed) − g(issued), for each earlier forecast whose outcome is known
    spread = the recent mean of |error|, for each station and horizon
    score  = error / the spread that was expected when that forecast was issued
    bound  = g⁻¹(g(issued now) + spread now × a quantile of the whole site's recent scores)
"""

import numpy as np

from slopecast.models.arrays import Floats

from .cases import Cases

# Those of the bounds, in the order of `scoring.QUANTITIES`, after the point.
PROBABILITIES = np.array([0.1, 0.9, 0.025, 0.975])

_KNEE_NOISES = 4.0
_POWER = 1 / 3
_SPREAD_HALF_LIFE_PERIODS = 8
_SCORE_HALF_LIFE_PERIODS = 24
_FIRST_SPREAD = 0.6
_LEAST_SPREAD = 1e-6
# The site's spread counts as this many of a station's cases at first. Each real case leaves
# `_KEPT_PER_CASE` of that weight, and of the weight of `_FIRST_SPREAD` in the site's.
_SITE_CASES = 3
_KEPT_PER_CASE = 0.6
# Until errors are plentiful, their quantiles lean on those of a Laplace distribution.
PRIOR_QUANTILES = np.sign(0.5 - PROBABILITIES) * np.log(
    2 * np.minimum(PROBABILITIES, 1 - PROBABILITIES)
)
_PRIOR_ORIGINS = 15
# A surge after a calm spell scores so high that it alone would set a tail for years.
_SHARES_OF_PRIOR = 0.3, 1.6


def _compressed(moved_mm: Floats, noise_mm: Floats) -> Floats:
    """g, for movement that is (..., stations, horizon)."""
    knees = moved_mm / (_KNEE_NOISES * noise_mm[:, None])
    return np.asarray(np.sign(knees) * ((1 + np.abs(knees)) ** _POWER - 1) / _POWER)


def _expanded(values: Floats, noise_mm: Floats) -> Floats:
    """g⁻¹, for values that are (stations, horizon, bounds)."""
    knees = np.sign(values) * ((1 + _POWER * np.abs(values)) ** (1 / _POWER) - 1)
    return np.asarray(knees * _KNEE_NOISES * noise_mm[:, None, None])


def bounds_mm(
    cases: Cases, past_moves_mm: Floats, past_spreads: Floats, move_mm: Floats, noise_mm: Floats
) -> tuple[Floats, Floats]:
    """Bounds on the issued movement `move_mm`, (stations, horizon), and today's spread.

    The bounds are (stations, horizon, `PROBABILITIES`). `past_moves_mm` and `past_spreads` are
    shaped like the cases, and hold what was issued for each. `noise_mm` is (stations,).
    """
    errors = _compressed(cases.moved_mm, noise_mm) - _compressed(past_moves_mm, noise_mm)
    known = cases.known & np.isfinite(errors)
    weights = cases.recency(_SPREAD_HALF_LIFE_PERIODS) * known
    spread = _spread(np.abs(np.where(known, errors, 0)), weights)
    quantiles = _quantiles(
        (errors / past_spreads)[known],
        cases.recency(_SCORE_HALF_LIFE_PERIODS)[known],
        origins=int(known.any(axis=(1, 2)).sum()),
    )
    limits = _compressed(move_mm, noise_mm)[..., None] + spread[..., None] * quantiles
    return _expanded(limits, noise_mm), spread


def _spread(sizes: Floats, weights: Floats) -> Floats:
    """The recent mean size of each station's and horizon's errors, drawn towards the site's."""
    total, count = (weights * sizes).sum(axis=0), weights.sum(axis=0)
    first = _KEPT_PER_CASE ** count.max(axis=0)
    site = (total.sum(axis=0) + first * _FIRST_SPREAD) / (count.sum(axis=0) + first)
    site_cases = _SITE_CASES * _KEPT_PER_CASE**count
    return np.asarray(np.maximum((total + site_cases * site) / (count + site_cases), _LEAST_SPREAD))


def _quantiles(scores: Floats, weights: Floats, origins: int) -> Floats:
    """The scores' quantiles, blended with the prior's as if that rested on 15 origins.

    Each stays within 0.3 to 1.6 times the prior's, so the bounds are ordered and lie on their
    side of the forecast.
    """
    if not origins:
        return np.asarray(PRIOR_QUANTILES)
    seen = np.quantile(scores, PROBABILITIES, weights=weights, method="inverted_cdf")
    seen_share = origins / (origins + _PRIOR_ORIGINS)
    ratios = seen_share * seen / PRIOR_QUANTILES + 1 - seen_share
    return np.asarray(np.clip(ratios, *_SHARES_OF_PRIOR) * PRIOR_QUANTILES)
