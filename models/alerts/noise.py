"""How far a station may seem to move without moving, and when its sensor has stopped sensing."""

from statistics import NormalDist

import numpy as np

from slopecast.models.arrays import Flags, Floats, Integers, lengths
from slopecast.models.record.medians import trailing_median

from .thresholds import DANGEROUS
from .windows import COARSE_SHARE, Windows

_SIGMAS = 3.0
_TICKS = 1.1
# Up to this many stations, each is judged as if it stood alone.
_FEW_STATIONS = 10
_RECENT_VALUES = 50
_LEAST_VALUES = 5
_STUCK_CHANCE = 1e-3
_BRISK_STEPS = 3
_LEAST_COARSE_DAYS = 2


def noise_sigmas(stations: Integers) -> Floats:
    """How many standard deviations make a movement real, on a site of so many stations.

    It is 3 for a few, and rises so that the site's chance of a false one stays that of ten.
    """
    counts, places = np.unique(np.maximum(stations, _FEW_STATIONS), return_inverse=True)
    tail = NormalDist().cdf(-_SIGMAS) * _FEW_STATIONS
    return np.round([-NormalDist().inv_cdf(tail / count) for count in counts], 2)[places]


def noise_mm(
    single: Windows, windows: Windows, points: Integers, sigmas: Floats, least_mm: float
) -> Floats:
    """The movement that noise can feign over each of these windows, in its own direction.

    On each axis it is the most of three standard deviations of a difference of two readings, the
    wander, a coarse instrument's tick and `least_mm`.
    The axes make an ellipsoid. `single` has windows of one reading.
    """
    scatter = single.scatter(points * windows.stride)
    wander_mm, sigmas = windows.wander_mm(points), sigmas[:, None]
    floor_mm = np.fmax(_TICKS * scatter.tick_mm, least_mm)

    def feigned_mm(sigmas: Floats | float, sigma_mm: Floats) -> Floats:
        # An estimate from a few values is itself uncertain, and the more so far out in the tail.
        uncertainty = 1 + _SIGMAS * (sigmas / _SIGMAS) ** 4 / scatter.samples.clip(1)
        scatter_mm = sigmas * np.sqrt(2) * sigma_mm * uncertainty
        return np.asarray(np.fmax(np.fmax(scatter_mm, wander_mm * sigmas / _SIGMAS), floor_mm))

    axes_mm = feigned_mm(_SIGMAS, scatter.sigma_mm)
    if (among_many := sigmas > _SIGMAS).any():
        # The allowance for the number of stations never hides a dangerous speed.
        dangerous_mm = DANGEROUS * np.fmax(windows.span_days[points, None], 1)
        cautious_mm = np.where(scatter.samples > 2, feigned_mm(sigmas, scatter.cautious_mm), np.inf)
        axes_mm = np.maximum(axes_mm, among_many * np.minimum(cautious_mm, dangerous_mm))
    if axes_mm.shape[1] == 1:
        return np.asarray(axes_mm[:, 0])
    squares = np.nan_to_num(windows.moved_mm[points]) ** 2 + 1e-12
    return np.asarray(np.sqrt(squares.sum(axis=1) / (squares / axes_mm**2).sum(axis=1)))


def repeats(days: Floats, position_mm: Floats) -> tuple[Flags, Flags]:
    """The readings that say nothing new, and those of them at which the sensor looks stuck.

    A fine instrument, which repeats under a fifth of its values, says nothing by repeating one.
    It is stuck once the run has a chance under 1 in 1,000, or at once after a brisk step. A coarse
    one repeats itself on any quiet slope, so it is stuck only in a run of over two days that is
    twice as long as any before.
    """
    changed = np.append(True, np.diff(position_mm, axis=0).any(axis=1))
    if changed.all():
        return ~changed, ~changed
    # A run is a value and its repeats. Each array below has an entry for each run with a repeat.
    starts = np.flatnonzero(changed)
    runs = np.flatnonzero(np.diff(starts, append=len(changed)) > 1)
    counts = np.append(starts, len(changed))[runs + 1] - starts[runs] - 1
    recent = np.minimum(runs, _RECENT_VALUES)
    recently_repeated = np.arange(len(runs)) - np.searchsorted(runs, runs - recent)
    share = (recently_repeated + 1) / (recent + 2)
    is_fine = share < COARSE_SHARE
    longest_before = np.maximum.accumulate(np.append(0, counts[:-1])) + 1
    allowed = np.maximum(np.log(_STUCK_CHANCE) / np.log(share), 2 * longest_before * ~is_fine)
    steps_mm = lengths(np.diff(position_mm[starts], axis=0, prepend=position_mm[:1]))
    is_brisk = steps_mm[runs] > _BRISK_STEPS * trailing_median(steps_mm, _RECENT_VALUES - 1)[runs]
    allowed[is_fine & is_brisk] = 1
    allowed[runs < _LEAST_VALUES] = np.inf

    repeated = np.flatnonzero(~changed)
    run = np.repeat(np.arange(len(runs)), counts)
    first = starts[runs][run]
    has_lasted = is_fine[run] | (days[repeated] - days[first] > _LEAST_COARSE_DAYS)
    says_nothing, stuck = np.zeros((2, len(changed)), dtype=bool)
    stuck[repeated] = (repeated - first >= allowed[run]) & has_lasted
    says_nothing[repeated] = stuck[repeated] | is_fine[run]
    return says_nothing, stuck
