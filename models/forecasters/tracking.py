"""Correct an expected velocity by how a station has lately departed from it.

A departure is the sum of survey noise, which the next reading undoes, and of real changes in
movement, which persist. A Gaussian process tells them apart by their covariance. In units of the
noise, that of two periods with expected speeds u and v is

    2.25 if they are the same, and −1 if they are neighbours       (noise and jitter)
    + creep² × exp(−periods apart / 12)
    + u v × surge² × exp(−days apart / 25)
    + u v × sensitivity² × exp(−days apart / 730).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopecast.models.arrays import Floats
from slopecast.models.record.history import History

_RECENT_PERIODS = 36
_SURGE_FADES_DAYS = 25.0
_SENSITIVITY_FADES_DAYS = 730.0
_CREEP_FADES_PERIODS = 12.0
_NOISE_PERIODS = 60
_LEAST_NOISE_MM = 0.001
_UNREAD_VARIANCE = 1e12


@dataclass(frozen=True)
class Departures:
    """Standard deviations of the real changes in movement."""

    # As shares of the expected velocity: one that fades in weeks, and one that lasts for years.
    surge: float
    sensitivity: float
    # In multiples of the survey noise.
    creep: float


def noise_mm(increments_mm: Floats) -> Floats:
    """The survey noise, (stations,), from the median change of (periods, stations) increments."""
    recent = increments_mm[-_NOISE_PERIODS:]
    # The second difference of white noise has six times its variance.
    noise = _known_median(np.abs(np.diff(recent, axis=0))) / (0.6745 * np.sqrt(6))
    # Readings that are rounded or smoothed look free of noise.
    mean = np.nansum(np.abs(increments_mm), axis=0) / len(increments_mm)
    return np.asarray(np.maximum(noise, _LEAST_NOISE_MM + 0.01 * mean))


def _known_median(values: Floats) -> Floats:
    """The median of each column's finite values, or zero where it has none."""
    ordered = np.sort(np.vstack([values, np.full(values.shape[1], np.nan)]), axis=0)
    count, columns = np.isfinite(values).sum(axis=0), np.arange(values.shape[1])
    middle = (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2
    return np.asarray(np.nan_to_num(middle))


def corrected_increments_mm(
    history: History, expected_mm: Floats, candidates: Sequence[Departures]
) -> Floats:
    """Increments to come, (stations, horizon), from expected ones, (periods + horizon, stations).

    The correction is the process's mean, given the departures of the last 36 periods. Those of the
    `candidates` are averaged by their likelihood over all stations.
    """
    count = min(len(history), _RECENT_PERIODS)
    noise = noise_mm(history.increments_mm)[:, None]
    expected = expected_mm[len(history) - count :].T / noise
    departures = history.increments_mm[-count:].T / noise - expected[:, :count]
    known, departures = np.isfinite(departures), np.nan_to_num(departures)

    covariance = _covariance(np.abs(expected), count, 365 / history.periods_per_year, candidates)
    past = covariance[:, :, :count] + np.eye(count) * (_UNREAD_VARIANCE * ~known)[:, None]
    solved = np.linalg.solve(past, departures[..., None])
    corrections = (covariance[:, :, count:] @ solved)[..., 0]

    # The Gaussian log-likelihood, with the overall size of the departures left free.
    misfit = np.log((solved[..., 0] * departures).sum(axis=-1) + 1e-9)
    likelihood = -(np.linalg.slogdet(past)[1] + known.sum(axis=1) * misfit).mean(axis=1) / 2
    weights = np.exp(likelihood - likelihood.max())
    return np.asarray((expected[:, count:] + np.average(corrections, 0, weights)) * noise)


def _covariance(
    speed: Floats, count: int, period_days: float, candidates: Sequence[Departures]
) -> Floats:
    """(candidates, stations, past and future periods, past periods), in units of the noise."""
    apart = np.abs(np.arange(speed.shape[1])[:, None] - np.arange(count))
    # A reading's error enters two increments with opposite signs. The rest is real jitter.
    noise = 2.25 * (apart == 0) - (apart == 1)
    creep = np.exp(-apart / _CREEP_FADES_PERIODS)
    surge = np.exp(-apart * period_days / _SURGE_FADES_DAYS)
    sensitivity = np.exp(-apart * period_days / _SENSITIVITY_FADES_DAYS)
    speeds = speed[:, :, None] * speed[:, None, :count]
    return np.array(
        [
            noise
            + candidate.creep**2 * creep
            + speeds * (candidate.surge**2 * surge + candidate.sensitivity**2 * sensitivity)
            for candidate in candidates
        ]
    )
