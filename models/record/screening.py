"""Hold back suspect readings, using only what was known when each arrived.

Later readings can overturn a verdict, so each reading carries the span during which it counted.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.findings import Finding

from .medians import trailing_median
from .periods import usual_interval_days

ACCEPTED = "accepted"
HELD = "held: against the direction of movement"
SPIKE = "suspect: contradicted by later readings"
EXCLUDED = "excluded in the site file"
STATUSES = [ACCEPTED, HELD, SPIKE, EXCLUDED]

_LEAST_TOLERANCE_MM = 10.0
_TYPICAL_STEPS_TOLERATED = 10.0
_RECENT_STEPS = 24
# A wrong level that lasts longer than this many readings is an offset, not a slip of the pen.
_LONGEST_SPIKE = 3
_NEVER = -1


def screen(readings: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Judge readings (date, station, displacement_mm; optionally set_aside and reset).

    The result is ordered by station and date. It adds `status`, `accepted_from` and
    `accepted_until` (blank for never and for ever), `after_offset` and `usual_interval_days`.
    """
    judged, findings = [], []
    statuses = list(dict.fromkeys([*STATUSES, *readings.get("set_aside", pd.Series()).dropna()]))
    for station, own in readings.groupby("station", observed=True):
        own = own.sort_values("date", kind="stable")
        reasons = own["set_aside"] if "set_aside" in own else pd.Series(None, own.index)
        excluded = reasons.notna()
        table = own[["date", "station", "displacement_mm"]]
        reset = own["reset"][~excluded].to_numpy() if "reset" in own else False
        verdicts, found = _screen_station(str(station), table[~excluded])
        verdicts["after_offset"] |= reset
        verdicts["status"] = verdicts["status"].cat.set_categories(statuses)
        if excluded.any():
            verdicts = verdicts.reindex(own.index).fillna({"status": reasons.astype(object)})
            verdicts["after_offset"] = verdicts["after_offset"].eq(True)
        judged.append(table.join(verdicts))
        findings += found
    return pd.concat(judged, ignore_index=True), findings


def _screen_station(station: str, readings: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    dates, levels = readings["date"].to_numpy(), readings["displacement_mm"].to_numpy()
    verdicts = _Verdicts(levels)
    status = np.zeros(len(levels), dtype=np.int8)
    status[verdicts.accepted_from == _NEVER] = STATUSES.index(HELD)
    status[verdicts.accepted_until != _NEVER] = STATUSES.index(SPIKE)
    dates_or_blank = np.append(dates, np.datetime64("NaT"))  # `_NEVER` indexes the blank.
    table = pd.DataFrame(
        {
            "status": pd.Categorical.from_codes(status, STATUSES),
            "accepted_from": dates_or_blank[verdicts.accepted_from],
            "accepted_until": dates_or_blank[verdicts.accepted_until],
            "after_offset": verdicts.after_offset,
            "usual_interval_days": usual_interval_days(dates).astype(np.float32),
        },
        index=readings.index,
    )
    findings = []
    for row in np.flatnonzero((status != 0) | verdicts.after_offset):
        date = pd.Timestamp(dates[row])
        reading = f"{station} reads {levels[row]:g} mm on {date:%Y-%m-%d}"
        if status[row]:
            check, verdict = "suspect reading", STATUSES[status[row]]
            message = f"{reading}, which is not used ({verdict}). Check it against the survey."
        else:
            check = "suspected offset"
            message = (
                f"{reading}, {abs(levels[row] - levels[row - 1]):g} mm back, and stays there. "
                "The new level is accepted. If the instrument was reset, list that under `resets`."
            )
        findings.append(Finding("displacement", check, "warning", message, station, date))
    return table, findings


@dataclass
class _Verdicts:
    """For each reading, the readings with which it began and ceased to be accepted."""

    levels: Floats

    def __post_init__(self) -> None:
        count = len(self.levels)
        self.accepted_from = np.arange(count)
        self.accepted_until = np.full(count, _NEVER)
        self.after_offset = np.zeros(count, dtype=bool)
        steps = np.diff(self.levels, prepend=self.levels[:1])
        tolerance = _tolerance_mm(steps)
        # Clipping keeps one reset or typo from turning the direction round.
        travelled = np.cumsum(np.clip(steps, -tolerance, tolerance) * np.isfinite(tolerance))
        direction = np.where(np.roll(travelled, 1) < -3 * tolerance, -1.0, 1.0)
        settled = 0
        for row in np.flatnonzero(direction * steps < -tolerance).tolist():
            if row > settled:
                settled = self._settle(row, direction[row], tolerance[row])

    def _settle(self, drop: int, direction: float, tolerance: float) -> int:
        """Hold the reading at `drop`, and return the one that ends the doubt."""

        def behind(row: int, other: int) -> bool:
            return bool(direction * (self.levels[row] - self.levels[other]) < -tolerance)

        before = drop - 1
        for row in range(drop, len(self.levels)):
            if not behind(row, before):
                return row
            if row > drop and not behind(row, row - 1):
                break
            self.accepted_from[row] = _NEVER
        else:
            return len(self.levels)

        # Two readings agree on a lower level.
        first = row - 1
        self.accepted_from[first] = row
        for earlier in range(before - 1, max(before - 1 - _LONGEST_SPIKE, -1), -1):
            if not behind(first, earlier):
                self.accepted_until[earlier + 1 : drop] = row
                return row
        self.after_offset[first] = True
        fall = self.levels[before] - self.levels[first]
        for later in range(row + 1, min(first + _LONGEST_SPIKE + 1, len(self.levels))):
            if abs(self.levels[later] - self.levels[later - 1] - fall) < tolerance / 2:
                self.accepted_until[first:later] = later
                return later
        return row


def _tolerance_mm(steps: Floats) -> Floats:
    """How far back a reading may lie, from the steps before it: their noise and their movement."""
    typical = np.full(len(steps), np.inf)
    medians = trailing_median(np.abs(steps[1:-1]), _RECENT_STEPS, least=3)
    typical[2:] = np.nan_to_num(medians, nan=np.inf)
    # The median of a few steps is itself uncertain.
    allowance = 1 + 6 / np.maximum(np.arange(len(steps)), 1)
    return np.asarray(
        np.maximum(_TYPICAL_STEPS_TOLERATED * typical, _LEAST_TOLERANCE_MM) * allowance
    )
