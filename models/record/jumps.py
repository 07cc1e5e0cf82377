"""Tell an instrument's jumps from the slope's, using only what was known at each reading.

A jump is held only where a fault is the likelier cause: it goes against the station's movement,
or lands on zero. The next readings then show it to be a slip, an offset or real movement.
"""

import numpy as np

from slopecast.models.arrays import Flags, Floats, lengths

from .medians import trailing_median

NEVER = -1

_LEAST_TOLERANCE_MM = 10.0
_TYPICAL_STEPS_TOLERATED = 10.0
_RECENT_STEPS = 24
# Movement is sustained while each step keeps this share of the speed of its neighbour.
_SUSTAINED = 0.25
# No more readings than this are held together, or overturned as slips of the pen.
_LONGEST_DOUBT = 3
_LEAST_DROPOUT_MM = 2.0
_CLEAR_TRAVEL_MM = 100.0


def dropouts(position_mm: Floats) -> Flags:
    """Exact zeros that the station cannot have moved to, in positions of (readings, axes)."""
    zero = lengths(position_mm) == 0
    dropped = np.zeros(len(zero), dtype=bool)
    live = np.flatnonzero(~zero)
    ends = np.append(live[1:], len(zero))
    for place in np.flatnonzero(ends > live + 1).tolist():
        recent_mm = position_mm[live[max(place - _RECENT_STEPS, 0) : place + 1]]
        if (fall_mm := lengths(recent_mm[-1])) > _LEAST_DROPOUT_MM:
            steps_mm = lengths(np.diff(recent_mm, axis=0))
            reach_mm = 2 * np.quantile(steps_mm, 0.9) if len(steps_mm) else 0
            dropped[live[place] + 1 : ends[place]] = fall_mm > reach_mm
    return dropped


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
        # The readings on either side of the last jump that was accepted, and of the last offset.
        self._last_jump: tuple[int, int] | None = None
        self._last_offset: tuple[int, int] | None = None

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
            if row <= settled or self._ends_excursion(self._last_offset, row - 1, row, row):
                continue
            if self._is_sustained(row - 2, row - 1, row):
                continue
            if self._is_suspect(row, travelled_mm[row - 1], downslope_mm):
                settled = self._hold(row)
            else:
                self._last_jump = row - 1, row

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

    def _hold(self, jump: int) -> int:
        """Hold the reading at `jump`, and return the one that ends the doubt."""
        before, tolerance_mm = jump - 1, self._tolerance_mm[jump]
        away = self._step_mm(before, jump) / lengths(self._step_mm(before, jump))
        # A station that was moving fast goes on doing so after an offset.
        agreement_mm = max(tolerance_mm, lengths(self._step_mm(before - 1, before)) / _SUSTAINED)
        self.accepted_from[jump] = NEVER
        for row in range(jump + 1, len(self._days)):
            if self._step_mm(before, row) @ away <= tolerance_mm:
                return row
            held = row - 1
            if self._is_sustained(before, held, row):
                self.accepted_from[held] = row
                return row
            # A logger that repeats itself exactly does not confirm anything.
            agrees = 0 < lengths(self._step_mm(held, row)) <= agreement_mm
            if agrees or row - jump >= _LONGEST_DOUBT:
                self._accept_new_level(before, held, away)
                return row
            self.accepted_from[row] = NEVER
        return len(self._days)

    def _accept_new_level(self, before: int, first: int, away: Floats) -> None:
        """The reading after `first` bears it out: the last few were wrong, or it is an offset."""
        known = self.accepted_from[first] = first + 1
        for earlier in range(before - 1, max(before - 1 - _LONGEST_DOUBT, -1), -1):
            if self._step_mm(earlier, first) @ away <= self._tolerance_mm[before + 1]:
                self._overturn(earlier + 1, before + 1, known)
                return
        if not self._ends_excursion(self._last_jump, before, first, known):
            self.after_offset[first] = True
            self._last_offset = before, first

    def _ends_excursion(
        self, departure: tuple[int, int] | None, before: int, row: int, known: int
    ) -> bool:
        """Whether the step from `before` to `row` undoes an earlier jump, however long ago.

        If so, the readings in between are overturned at `known` where they are few or frozen.
        Otherwise they stand, and the step is a second offset.
        """
        if departure is None:
            return False
        left, first = departure
        tolerance_mm = self._tolerance_mm[first]
        is_idle = lengths(self._step_mm(first, before)) <= tolerance_mm / 2
        slack_mm = tolerance_mm / 2
        if is_idle:  # The slope crept on unseen.
            since = max(left - _RECENT_STEPS, 0)
            elapsed_days = self._days[row] - self._days[left]
            slack_mm += 3 * lengths(self._velocity(since, left)) * elapsed_days
        jump_mm, step_mm = self._step_mm(left, first), self._step_mm(before, row)
        if lengths(jump_mm + step_mm) > slack_mm or jump_mm @ step_mm > -(jump_mm @ jump_mm) / 2:
            return False
        is_frozen = not np.ptp(self._position_mm[first : before + 1], axis=0).any()
        if is_frozen or before - first < _LONGEST_DOUBT:
            self._overturn(first, before + 1, known)
        else:
            self.after_offset[row] = True
        self._last_jump = self._last_offset = None
        return True

    def _overturn(self, start: int, stop: int, known: int) -> None:
        until = self.accepted_until[start:stop]
        until[(self.accepted_from[start:stop] != NEVER) & (until == NEVER)] = known

    def _is_sustained(self, first: int, second: int, third: int) -> bool:
        """Whether the two steps between these readings go one way, at speeds of one order."""
        earlier, later = self._velocity(first, second), self._velocity(second, third)
        return bool(earlier @ later > _SUSTAINED * max(earlier @ earlier, later @ later))

    def _step_mm(self, start: int, end: int) -> Floats:
        return np.asarray(self._position_mm[end] - self._position_mm[start])

    def _velocity(self, start: int, end: int) -> Floats:
        return np.asarray(
            self._step_mm(start, end) / max(self._days[end] - self._days[start], 1e-9)
        )


def _tolerance_mm(sizes_mm: Floats) -> Floats:
    """The largest step that is no jump, from the steps before it: their noise and movement."""
    typical = np.full(len(sizes_mm), np.inf)
    medians = trailing_median(sizes_mm[1:-1], _RECENT_STEPS, least=3)
    typical[2:] = np.nan_to_num(medians, nan=np.inf)
    # The median of a few steps is itself uncertain.
    allowance = 1 + 6 / np.maximum(np.arange(len(sizes_mm)), 1)
    return np.asarray(
        np.maximum(_TYPICAL_STEPS_TOLERATED * typical, _LEAST_TOLERANCE_MM) * allowance
    )
