"""People's decisions on raised levels, and how long each of them holds."""

import math
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from .levels import LEVELS, RAISED, WARNING

# `normal` needs evidence, which a decision is not.
STOOD_DOWN_TO = "watch"


@dataclass(frozen=True)
class Acknowledgement:
    station: str
    # The level that the person saw.
    level: str
    by: str
    note: str
    # In UTC.
    acknowledged_at: datetime
    stand_down: bool
    # The station's newest reading then. Only a later one that differs from it is new evidence.
    reading_time: datetime
    displacement_mm: float = math.nan


def decisions_in_force(
    alerts: pd.DataFrame, acknowledgements: pd.DataFrame | None
) -> dict[str, Acknowledgement]:
    """By station, the decision that applies to its last row: a stand-down, or else the newest."""
    if acknowledgements is None or acknowledgements.empty:
        return {}
    ordered = acknowledgements.sort_values(["stand_down", "acknowledged_at"])
    rows = dict(iter(alerts[alerts["station"].isin(ordered["station"])].groupby("station")))
    decisions = [Acknowledgement(**values) for values in ordered.to_dict("records")]
    return {
        decision.station: decision
        for decision in decisions
        if decision.station in rows and _holds(decision, rows[decision.station])
    }


def stand_down_reason(decision: Acknowledgement) -> str:
    """The reason for the level of a station that a person has stood down."""
    return (
        f"Stood down from {decision.level} by {decision.by} on "
        f"{decision.acknowledged_at:%Y-%m-%d}: {decision.note.rstrip('.')}."
    )


def _holds(decision: Acknowledgement, rows: pd.DataFrame) -> bool:
    """It lapses once the level passes the one that was seen, or falls and comes back.

    A stand-down also lapses at the first new reading that gives `warning` or `alarm`.
    """
    level = rows["level"].iloc[-1]
    if level not in RAISED or LEVELS.index(level) > LEVELS.index(decision.level):
        return False
    since = rows[rows["reading_time"] >= decision.reading_time]
    rank = since["level"].map(LEVELS.index)
    if since.empty or rank.min() < LEVELS.index(level):
        return False
    if not decision.stand_down:
        return True
    is_new = since["level_time"] > decision.reading_time
    is_evidence = is_new & (since["displacement_mm"] != decision.displacement_mm)
    return LEVELS.index(level) >= WARNING and not (is_evidence & (rank >= WARNING)).any()
