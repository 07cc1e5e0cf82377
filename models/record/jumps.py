"""Tell an instrument's jumps from the slope's, using only what was known at each reading.

A jump is held only where a fault is the likelier cause: it goes against the station's movement,
or lands on zero. The next readings then show it to be a slip, an offset or real movement.
"""

from typing import NamedTuple

import numpy as np

from slopecast.models.arrays import Flags, Floats, lengths

from .medians import trailing_median

NEVER = -1

_LEAST_TOLERANCE_MM = 10.0
_TYPICAL_STEPS_TOLERATED = 10.0
_RECENT_STEPS = 24
_FIRST_JUDGED = 4
_SUSTAINED = 0.25
# No more readings than this are held together, or overturned as slips of the pen.
_LONGEST_DOUBT = 3
_LEAST_DROPOUT_MM = 2.0
_CLEAR_TRAVEL_MM = 100.0


def dropouts(position_mm: Floats) -> Flags:
    """Exact zeros, on any of the (readings, axes), that the station cannot have moved to."""
    dropped = np.zeros(len(position_mm), dtype=bool)
    for axis_mm in position_mm.T:
        live = np.flatnonzero(axis_mm)
        ends = np.append(live, len(axis_mm))[1:]
        before_zeros = (ends > live + 1) & (np.abs(axis_mm[live]) > _LEAST_DROPOUT_MM)
        for place in np.flatnonzero(before_zeros).tolist():
            recent_mm = axis_mm[live[max(place - _RECENT_STEPS, 0) : place + 1]]
            reach_mm = 2 * np.quantile(np.abs(np.diff(recent_mm)), 0.9) if place else 0
            dropped[live[place] + 1 : ends[place]] |= abs(recent_mm[-1]) > reach_mm
    return dropped


class Jump(NamedTuple):
    """The readings on either side of a step. Those between them, if any, are held."""

    before: int
    after: int


class Verdicts:
    """For each reading, the readings with which it began and ceased to be accepted, or `NEVER`.

    `position_mm` is (readings, axes). `downslope_mm` is the movement down the slope, where the
    site file says which way that is.
    """

    def __init__(self, days: Floats, position_mm: Floats, downslope_mm: Floats | None) -> None:
        self._days, self._position_mm = days, position_mm
        self.accepted_from = np.arange(len(days))
        self.accepted_until = np.full(len(days), NEVER)
        self.after_offset = np.zeros(len(days), dtype=bool)
        self._last_jump: Jump | None = None
        self._last_offset: Jump | None = None

        steps_mm = np.diff(position_mm, axis=0, prepend=position_mm[:1])
        sizes_mm = lengths(steps_mm)
        self._tolerance_mm = _tolerance_mm(sizes_mm)
        jumps = np.flatnonzero(sizes_mm > self._tolerance_mm)
        if not len(jumps):
            return
        # Clipping keeps one reset or typo from turning the station's direction round.
        steps_mm[jumps] *= (self._tolerance_mm / sizes_mm.clip(1e-9))[jumps, None]
        steps_mm[np.isinf(self._tolerance_mm)] = 0
        travelled_mm = np.cumsum(steps_mm, axis=0)
        settled = 0
        for row in jumps.tolist():
            if row <= settled:
                continue
            if self._last_offset and self._undoes(self._last_offset, Jump(row - 1, row)):
                self._close_excursion(self._last_offset, Jump(row - 1, row), known_at=row)
            elif self._keeps_pace(Jump(row - 2, row - 1), Jump(row - 1, row)):
                continue
            elif self._is_suspect(row, travelled_mm[row - 1], downslope_mm):
                settled = self._hold(row)
            else:
                self._last_jump = Jump(row - 1, row)

    def _is_suspect(self, row: int, travelled_mm: Floats, downslope_mm: Floats | None) -> bool:
        step_mm = self._step_mm(row - 1, row)
        size_mm = lengths(step_mm)
        if lengths(self._position_mm[row]) < size_mm / 10:
            return True
        if downslope_mm is not None:
            share_downslope = (downslope_mm[row] - downslope_mm[row - 1]) / size_mm
            return bool(share_downslope < -0.5)
        distance_mm = lengths(travelled_mm)
        goes_back = step_mm @ travelled_mm < -size_mm * distance_mm / 2
        # A slight drift says nothing against a jump that no reset or pasted row would explain.
        nears_zero = lengths(self._position_mm[row]) < lengths(self._position_mm[row - 1])
        is_explained = nears_zero or size_mm < 1.5 * distance_mm or distance_mm > _CLEAR_TRAVEL_MM
        return bool(goes_back and is_explained and distance_mm > self._tolerance_mm[row] / 2)

    def _hold(self, first_held: int) -> int:
        """Hold a suspect reading and those after it, and return the one that ends the doubt.

        Of the held readings, only the last can be accepted: the one that its successor bears out.
        """
        before, tolerance_mm = first_held - 1, self._tolerance_mm[first_held]
        away = self._step_mm(before, first_held) / lengths(self._step_mm(before, first_held))
        # A station that was moving fast goes on doing so after an offset.
        agreement_mm = max(tolerance_mm, lengths(self._step_mm(before - 1, before)) / _SUSTAINED)
        self.accepted_from[first_held] = NEVER
        for row in range(first_held + 1, len(self._days)):
            jump, next_step = Jump(before, row - 1), Jump(row - 1, row)
            if self._step_mm(before, row) @ away <= tolerance_mm:  # It is back on its line.
                return row
            if self._keeps_pace(next_step, jump) or self._step_mm(*next_step) @ away > tolerance_mm:
                self.accepted_from[jump.after] = row
                return row
            # A logger that repeats itself exactly does not confirm anything.
            stays = 0 < lengths(self._step_mm(*next_step)) <= agreement_mm
            if stays or row - first_held >= _LONGEST_DOUBT:
                self.accepted_from[jump.after] = row
                self._explain_new_level(jump, away, known_at=row)
                return row
            self.accepted_from[row] = NEVER
        return len(self._days)

    def _explain_new_level(self, jump: Jump, away: Floats, known_at: int) -> None:
        """After a jump that stays: the readings before it were wrong, or it is an offset."""
        for first_slip in range(jump.before, max(jump.before - _LONGEST_DOUBT, 0), -1):
            # Slips do not move steadily on. Readings that did were a run-up, and they stand.
            onward = Jump(first_slip, first_slip + 1)
            if first_slip < jump.before and self._keeps_pace(
                onward, Jump(first_slip - 1, first_slip)
            ):
                break
            if (
                self._step_mm(first_slip - 1, jump.after) @ away
                <= self._tolerance_mm[jump.before + 1]
            ):
                self._overturn(first_slip, jump.before, known_at)
                return
        if self._last_jump and self._undoes(self._last_jump, jump):
            self._close_excursion(self._last_jump, jump, known_at)
        else:
            self.after_offset[jump.after] = True
            self._last_offset = jump

    def _undoes(self, out: Jump, back: Jump) -> bool:
        """Whether a jump takes the station back by as much as an earlier one took it out."""
        slack_mm = self._tolerance_mm[out.after] / 2
        if lengths(self._step_mm(out.after, back.before)) <= slack_mm:
            # While the instrument stood still, the slope may have crept at thrice its pace.
            creep = lengths(self._velocity(max(out.before - _RECENT_STEPS, 0), out.before))
            slack_mm += 3 * creep * (self._days[back.after] - self._days[out.before])
        out_mm, back_mm = self._step_mm(*out), self._step_mm(*back)
        is_halfway_back = -(out_mm @ back_mm) >= out_mm @ out_mm / 2
        return bool(is_halfway_back and lengths(out_mm + back_mm) <= slack_mm)

    def _close_excursion(self, out: Jump, back: Jump, known_at: int) -> None:
        """Overturn the readings in between if they are few or frozen, or else mark an offset."""
        between_mm = self._position_mm[out.after : back.before + 1]
        if len(between_mm) <= _LONGEST_DOUBT or not np.ptp(between_mm, axis=0).any():
            self._overturn(out.after, back.before, known_at)
        else:
            self.after_offset[back.after] = True
        self._last_jump = self._last_offset = None

    def _overturn(self, first: int, last: int, known_at: int) -> None:
        until = self.accepted_until[first : last + 1]
        until[(self.accepted_from[first : last + 1] != NEVER) & (until == NEVER)] = known_at

    def _keeps_pace(self, step: Jump, other: Jump) -> bool:
        """Whether a step goes the way of another, at a quarter of its speed or more."""
        velocity = self._velocity(*other)
        return bool(self._velocity(*step) @ velocity > _SUSTAINED * (velocity @ velocity))

    def _step_mm(self, start: int, end: int) -> Floats:
        return np.asarray(self._position_mm[end] - self._position_mm[start])

    def _velocity(self, start: int, end: int) -> Floats:
        return np.asarray(
            self._step_mm(start, end) / max(self._days[end] - self._days[start], 1e-9)
        )


def _tolerance_mm(sizes_mm: Floats) -> Floats:
    """The largest step that is no jump, from the steps before it: their noise and movement."""
    typical = np.full(len(sizes_mm), np.inf)
    # A repeated value shows neither, so only real steps count.
    moved = np.flatnonzero(sizes_mm)
    medians = np.append(np.nan, trailing_median(sizes_mm[moved], _RECENT_STEPS, least=3))
    known = medians[np.searchsorted(moved, np.arange(_FIRST_JUDGED, len(sizes_mm)))]
    typical[_FIRST_JUDGED:] = np.nan_to_num(known)
    # The median of a few steps is itself uncertain.
    allowance = 1 + 6 / np.maximum(np.arange(len(sizes_mm)), 1)
    return np.asarray(
        np.maximum(_TYPICAL_STEPS_TOLERATED * typical, _LEAST_TOLERANCE_MM) * allowance
    )
