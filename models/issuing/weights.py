"""Weigh the members by their recent errors, which a site's stations and horizons share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slopecast.models.arrays import Flags, Floats

from .cases import Cases

_HALF_LIFE_PERIODS = 12
# Of the evidence on a station, and on a horizon, this share is its own.
_OWN_SHARE = 0.3
# The power of the mean squared error, for each case. Cases overlap, so each counts for little.
_SHARPNESS = 0.5


@dataclass(frozen=True, eq=False)
class Errors:
    """The members' squared errors, (earlier origins, stations, horizon, members)."""

    squares: Floats
    recency: Floats

    @classmethod
    def of(cls, cases: Cases, moves_mm: Floats) -> Self:
        """Where a member was absent, it is given the mean of the others."""
        squares = (moves_mm[cases.index] - cases.moved_mm[..., None]) ** 2
        present = np.isfinite(squares)
        count = present.sum(axis=-1)
        mean = np.where(present, squares, 0).sum(axis=-1) / np.maximum(count, 1)
        recency = cases.recency(_HALF_LIFE_PERIODS) * (count > 0)
        return cls(np.where(present, squares, mean[..., None]), recency)

    def total(self, weights: Floats) -> Floats:
        return np.asarray(np.einsum("osh,oshm->shm", weights, self.squares))

    def rmse_mm(self, unknown_mm: Floats) -> Floats:
        """(stations, horizon, members), starting from one error of `unknown_mm`."""
        cases = self.recency.sum(axis=0)
        start = 0.5**cases
        squares = self.total(self.recency) + (start * unknown_mm**2)[..., None]
        return np.asarray(np.sqrt(squares / (cases + start)[..., None]))


def member_weights(errors: Errors, present: Flags, prior: Floats, noise_mm: Floats) -> Floats:
    """(stations, horizon, members), adding up to 1 over those present. NaN where none is."""
    # One great surge that every member missed should not outweigh years of ordinary periods.
    difficulty = np.sqrt(errors.squares.mean(axis=-1) + noise_mm[:, None] ** 2)
    loss = errors.total(errors.recency / difficulty) + 1e-12
    evidence = loss / loss.mean(axis=-1, keepdims=True) * errors.recency.sum(axis=0)[..., None]
    evidence = _OWN_SHARE * evidence + (1 - _OWN_SHARE) * evidence.mean(axis=1, keepdims=True)
    # Stations that have stopped say less and less, and must not dilute the others.
    cases = evidence.mean(axis=-1, keepdims=True)
    shared = (evidence * cases).sum(axis=0) / (cases.sum(axis=0) + 1e-12)
    evidence = _OWN_SHARE * evidence + (1 - _OWN_SHARE) * shared + 1e-9
    merit = np.log(prior) - _SHARPNESS * evidence.mean(axis=-1, keepdims=True) * np.log(evidence)
    weights = present * np.exp(merit - merit.max(axis=-1, keepdims=True)).clip(1e-100)
    return np.asarray(weights / np.where(present.any(-1), weights.sum(-1), np.nan)[..., None])
