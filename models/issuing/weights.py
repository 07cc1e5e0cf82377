"""Weigh the members by their recent errors, which a site's stations and horizons share.

A case is an earlier forecast, for one station and horizon, whose outcome is known. For each
station, horizon and member:

    recency    = 0.5 ^ (periods since the case's outcome / 12)
    difficulty = sqrt(the members' mean squared error in the case + the survey noise²)
    loss       = Σ over the cases of recency × squared error / difficulty
    evidence   = loss / the members' mean loss × Σ recency

So the members' mean evidence, n, is the effective number of cases, and a member's is above n if it
did worse than the rest: it is the evidence against that member.
 Evidence is then pooled twice: 30% stays, and 70% is replaced by the mean
over the horizons, and then likewise by that over the stations. Finally

    weight ∝ prior weight × evidence ^ (−0.5 n).

With no cases the priors decide, and the weights sharpen as cases accrue.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slopecast.models.arrays import Flags, Floats

from .cases import Cases

_HALF_LIFE_PERIODS = 12
# The share of a station's evidence, and of a horizon's, that is not pooled with the others'.
_UNPOOLED_SHARE = 0.3
# The power of the evidence, for each case. Cases overlap, so each counts for little.
_SHARPNESS = 0.5


@dataclass(frozen=True, eq=False)
class MemberErrors:
    """How far each member missed in the cases that are known at one origin."""

    # (earlier origins, stations, horizon, members)
    squared_mm2: Floats
    # (earlier origins, stations, horizon). Zero where the outcome is unknown.
    recency: Floats

    @classmethod
    def of(cls, cases: Cases, moves_mm: Floats) -> Self:
        """From the forecast movement at every origin, (periods, stations, horizon, members).

        Where a member was absent, it is given the mean squared error of the others.
        """
        squared = (moves_mm[cases.index] - cases.moved_mm[..., None]) ** 2
        present = np.isfinite(squared)
        count = present.sum(axis=-1)
        mean = np.where(present, squared, 0).sum(axis=-1) / np.maximum(count, 1)
        recency = cases.recency(_HALF_LIFE_PERIODS) * (count > 0)
        return cls(np.where(present, squared, mean[..., None]), recency)

    def weighted_sum(self, case_weights: Floats) -> Floats:
        """Σ weight × squared error over the earlier origins: (stations, horizon, members)."""
        return np.asarray(np.einsum("osh,oshm->shm", case_weights, self.squared_mm2))

    def recent_error_mm(self, prior_error_mm: Floats) -> Floats:
        """The root of the recency-weighted mean square, (stations, horizon, members).

        `prior_error_mm`, (stations, horizon), counts as one more case, whose weight halves with
        each real one.
        """
        cases = self.recency.sum(axis=0)
        prior_cases = 0.5**cases
        squared = self.weighted_sum(self.recency) + (prior_cases * prior_error_mm**2)[..., None]
        return np.asarray(np.sqrt(squared / (cases + prior_cases)[..., None]))


def member_weights(
    errors: MemberErrors, present: Flags, prior_weights: Floats, noise_mm: Floats
) -> Floats:
    """(stations, horizon, members), adding up to 1 over those `present`. NaN where none is.

    `present` has that shape too, `prior_weights` is (members,) and `noise_mm` (stations,).
    """
    # One great surge that every member missed should not outweigh years of ordinary periods.
    # Dividing by the root, not the square, still lets a large case count for more than a small one.
    difficulty = np.sqrt(errors.squared_mm2.mean(axis=-1) + noise_mm[:, None] ** 2)
    loss = errors.weighted_sum(errors.recency / difficulty) + 1e-12
    evidence = _pooled(
        loss / loss.mean(axis=-1, keepdims=True) * errors.recency.sum(axis=0)[..., None]
    )
    cases = evidence.mean(axis=-1, keepdims=True)
    log_weights = np.log(prior_weights) - _SHARPNESS * cases * np.log(evidence)
    # The floor leaves some weight to the members present, if an absent one is far the best.
    weights = present * np.exp(log_weights - log_weights.max(axis=-1, keepdims=True)).clip(1e-100)
    return np.asarray(weights / np.where(present.any(-1), weights.sum(-1), np.nan)[..., None])


def _pooled(evidence: Floats) -> Floats:
    """Draw (stations, horizon, members) towards the mean of the horizons, then of the stations."""
    over_horizons = evidence.mean(axis=1, keepdims=True)
    evidence = _UNPOOLED_SHARE * evidence + (1 - _UNPOOLED_SHARE) * over_horizons
    # Stations count by their cases, so that those which have stopped do not dilute the others.
    cases = evidence.mean(axis=-1, keepdims=True)
    over_stations = (evidence * cases).sum(axis=0) / (cases.sum(axis=0) + 1e-12)
    return np.asarray(_UNPOOLED_SHARE * evidence + (1 - _UNPOOLED_SHARE) * over_stations + 1e-9)
