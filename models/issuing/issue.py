"""The issued forecast: the members, weighted and bounded by their errors at earlier origins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.evaluation.scoring import QUANTITIES
from slopecast.models.findings import Finding, Severity
from slopecast.models.forecasters.registry import ISSUED, REGISTRY
from slopecast.models.forecasters.tracking import noise_mm
from slopecast.models.record.record import Record

from .cases import Starts
from .intervals import PRIOR_QUANTILES, bounds_mm
from .weights import MemberErrors, member_weights

# With fewer outcomes than this, weights and intervals rest mostly on their priors.
_ENOUGH_OUTCOMES = 12


@dataclass(frozen=True, eq=False)
class Issued:
    """The forecasts at every origin, and what `issued` rests on at the latest."""

    # `issued` and each member, as (periods, stations, horizon, `QUANTITIES`). NaN where absent.
    forecasts: dict[str, Floats]
    # At the latest origin: station, model, horizon, weight.
    weights: pd.DataFrame
    findings: list[Finding]


def issue(record: Record, members: Mapping[str, Floats]) -> Issued:
    """Combine members' cumulative displacement in mm, each (periods, stations, horizon).

    Each origin sees only `record.at(origin)` and the members' forecasts up to it.
    """
    forecasts = np.full(
        (len(members) + 1, *next(iter(members.values())).shape, len(QUANTITIES)), np.nan
    )
    forecasts[1:, ..., 0] = list(members.values())
    # (periods, stations, horizon, members). The loop turns each origin into movement from it.
    moves = np.stack(list(members.values()), axis=-1)
    # The movement that each origin issued, and the spread of its intervals.
    issued, spreads = np.full((2, *moves.shape[:3]), np.nan)
    horizon = moves.shape[2]
    prior = np.array([REGISTRY[name].prior_weight for name in members])
    starts = Starts(record)
    latest_weights = np.full(moves.shape[1:], np.nan)
    outcomes = np.zeros(len(record.stations), dtype=np.int64)

    for origin in np.flatnonzero(np.isfinite(moves).any(axis=(1, 2, 3))).tolist():
        history = record.at(origin)
        columns = record.columns(history)
        now = origin, columns
        starts.note(history, columns)
        cases = starts.cases(history, columns, horizon)
        noise, start = noise_mm(history.increments_mm), history.last_reading_mm[:, None, None]
        moves[now] -= start

        errors, present = MemberErrors.of(cases, moves), np.isfinite(moves[now])
        weights = member_weights(errors, present, prior, noise)
        issued[now] = (weights * np.where(present, moves[now], 0)).sum(axis=-1)
        bounds, spreads[now] = bounds_mm(
            cases, issued[cases.index], spreads[cases.index], issued[now], noise
        )
        forecasts[0][now] = start + np.concatenate([issued[now][..., None], bounds], axis=-1)

        # A member's intervals are those of a Laplace distribution with its recent error.
        error_mm = np.moveaxis(errors.recent_error_mm(np.abs(issued[now]) + noise[:, None]), -1, 0)
        margins = error_mm[..., None] * PRIOR_QUANTILES / np.sqrt(2)
        forecasts[1:, origin, columns, :, 1:] = forecasts[1:, origin, columns, :, :1] + margins
        if origin == len(record) - 1:
            latest_weights[columns] = np.where(present, weights, np.nan)
            outcomes[columns] = cases.known.any(axis=-1).sum(axis=0)

    return Issued(
        dict(zip([ISSUED, *members], forecasts, strict=True)),
        _weights_table(record, list(members), latest_weights),
        _short_history_findings(record, list(members), latest_weights, outcomes.tolist()),
    )


def _weights_table(record: Record, members: Sequence[str], weights: Floats) -> pd.DataFrame:
    horizons = range(1, weights.shape[1] + 1)
    index = pd.MultiIndex.from_product(
        [record.stations, members, horizons], names=["station", "model", "horizon"]
    )
    return pd.DataFrame({"weight": weights.swapaxes(1, 2).ravel()}, index).dropna().reset_index()


def _short_history_findings(
    record: Record, members: Sequence[str], weights: Floats, outcomes: Sequence[int]
) -> list[Finding]:
    findings = []
    for station, station_weights, count in zip(record.stations, weights, outcomes, strict=True):
        present = np.isfinite(station_weights).sum(axis=0) > 0
        absent = [name for name, there in zip(members, present, strict=True) if not there]
        few = count < _ENOUGH_OUTCOMES
        if not present.any() or not (absent or few):
            continue
        message = f"{station} has a short history."
        if absent:
            message += f" Its forecast falls back on simpler models, without {', '.join(absent)}."
        if few:
            message += (
                f" Only {count} of its earlier forecasts can be checked yet, so its weights and "
                f"intervals are provisional until there are {_ENOUGH_OUTCOMES}."
            )
        severity: Severity = "warning" if few else "note"
        findings.append(Finding("forecast", "short history", severity, message, station))
    return findings
