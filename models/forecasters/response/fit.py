"""Fit velocity = sensitivity(time) × (creep + softplus(weights · features − threshold)).

The logarithm of the sensitivity is piecewise linear in time, with a knot every half year. The fit
minimises

    Σ over the periods of trust × (velocity − fitted)² + (θ − prior)ᵀ precision (θ − prior),

where θ holds all parameters, and a period's trust is proportional to

    0.5 ^ (age / 3 years) / (2 noise² + (0.25 × the fitted velocity less its creep)²).

Errors thus count relative to the velocity, so that one great surge does not decide the fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls
from scipy.special import expit

from slopecast.models.arrays import Floats
from slopecast.models.forecasters.tracking import noise_mm

_HALF_LIFE_YEARS = 3.0

# Gaussian priors. Velocity is in multiples of its mean, so they suit any slope.
_WEIGHT_SPREAD = 0.5
_THRESHOLD, _THRESHOLD_SPREAD = 2.0, 2.0
_CREEP_SPREAD = 2.0
_LOG_SENSITIVITY_SPREAD = 1.0
# The log of the sensitivity follows a trend that persists, and wanders about it.
_TREND_PER_YEAR = 0.25
_TREND_KEPT_PER_YEAR = 0.6
_WANDER_PER_YEAR = 0.15
_KNOTS_PER_YEAR = 2

_RELATIVE_ERROR = 0.25
_LEAST_NOISE = 0.02
# Denser readings share their errors, and count for no more than this many.
_INDEPENDENT_PER_YEAR = 24
_ITERATIONS = 10
_DAMPING = 0.8
_UNBOUNDED = -30.0


@dataclass(frozen=True, eq=False)
class ResponseParameters:
    """Velocity and creep are in multiples of the slope's mean velocity."""

    # One for each feature.
    weights: Floats
    threshold: float
    creep: float
    # In each past period.
    sensitivity: Floats


def softplus(values: Floats) -> Floats:
    """log(1 + exp(x)): near 0 below zero, and near x above it."""
    return np.asarray(np.logaddexp(0, values))


def fit_response(features: Floats, velocity: Floats, periods_per_year: int) -> ResponseParameters:
    """The posterior mode, by Gauss-Newton steps that keep the weights and the creep non-negative.

    `features` is (periods, features). `velocity` is (periods,), in multiples of its mean, and NaN
    where it is unknown.
    """
    count = features.shape[1]
    age_years = np.arange(len(velocity))[::-1] / periods_per_year
    knots = int(age_years[0] * _KNOTS_PER_YEAR) + 1
    # The first column sets today's sensitivity. Each of the others changes it further back.
    ramps = np.clip(age_years[:, None] * _KNOTS_PER_YEAR - np.arange(-1, knots), 0, 1)
    recency = 0.5 ** (age_years / _HALF_LIFE_YEARS) * np.isfinite(velocity)
    noise = max(noise_mm(velocity[:, None])[0], _LEAST_NOISE)
    velocity = np.nan_to_num(velocity)
    independent = min(1, _INDEPENDENT_PER_YEAR / periods_per_year)

    # The order is: weights, creep, threshold, changes in the log of the sensitivity.
    precision = _prior_precision(count, knots)
    prior = np.zeros(len(precision))
    prior[count + 1] = _THRESHOLD
    lowest = np.where(np.arange(len(prior)) <= count, 0, _UNBOUNDED)
    parameters = prior + 0.2 * (np.arange(len(prior)) < count)
    for _ in range(_ITERATIONS):
        load = features @ parameters[:count] - parameters[count + 1]
        sensitivity = np.exp(ramps @ parameters[count + 2 :])
        forced = sensitivity * softplus(load)
        fitted = sensitivity * parameters[count] + forced
        by_load = sensitivity * expit(load)
        jacobian = np.column_stack(
            [features * by_load[:, None], sensitivity, -by_load, ramps * fitted[:, None]]
        )
        errors = velocity - fitted
        trust = recency / (2 * noise**2 + (_RELATIVE_ERROR * forced) ** 2)
        # Scaled so that the errors have the size that the trust expects of them.
        trust *= independent / (trust @ errors**2 / recency.sum() + 1e-3)

        # The step, as least squares in (parameters − lowest), which must not be negative.
        root = np.linalg.cholesky(precision + (jacobian.T * trust) @ jacobian).T
        gradient = jacobian.T @ (trust * errors) + precision @ (prior - parameters)
        target = np.linalg.solve(root.T, gradient) + root @ (parameters - lowest)
        step = lowest + nnls(root, target, maxiter=100 * len(prior))[0] - parameters
        parameters += step * _DAMPING / max(1, _DAMPING * np.abs(step).max())
    sensitivity = np.exp(ramps @ parameters[count + 2 :])
    return ResponseParameters(
        parameters[:count], parameters[count + 1], parameters[count], sensitivity
    )


def _prior_precision(features: int, knots: int) -> Floats:
    """The inverse of the priors' covariance, in the order of the parameters."""
    others = [_CREEP_SPREAD, _THRESHOLD_SPREAD, _LOG_SENSITIVITY_SPREAD]
    spreads = np.append(np.full(features, _WEIGHT_SPREAD), others)
    apart_years = np.abs(np.arange(knots)[:, None] - np.arange(knots)) / _KNOTS_PER_YEAR
    trend = (_TREND_PER_YEAR / _KNOTS_PER_YEAR) ** 2 * _TREND_KEPT_PER_YEAR**apart_years
    wander = _WANDER_PER_YEAR**2 / _KNOTS_PER_YEAR * np.eye(knots)
    return np.asarray(block_diag(np.diag(spreads**-2), np.linalg.inv(trend + wander)))
