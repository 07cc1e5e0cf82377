"""EMD and VMD of one series, with their modes gathered into three parts by frequency.

Both mirror a series at its ends, which would fold a steady creep into a slow wave. So the
least-squares line is taken out first, and counted as trend.
"""

import numpy as np
from PyEMD import EMD
from scipy.signal import detrend
from vmdpy import VMD

from slopecast.models.arrays import Floats

from .components import Components

# A mode is periodic when it swings this often in a cycle. Slower is trend, and faster is random.
_PERIODIC_BAND = 0.5, 3.5
# One mode for the trend, one for each periodic harmonic, and one for noise.
_VMD_MODES = 5
_VMD_BANDWIDTH_PENALTY = 2000
_FLAT_MM = 1e-9


def emd(series: Floats, cycle: int) -> Components:
    """Empirical mode decomposition of (periods,), with `cycle` in a year. Its residue is trend."""
    waves = detrend(series)
    sifter = EMD()
    sifter.emd(waves)
    modes, residue = sifter.get_imfs_and_residue()
    return _gathered(series, series - waves + residue, modes, cycle)


def vmd(series: Floats, cycle: int) -> Components:
    """Variational mode decomposition of (periods,), with the first mode at zero frequency."""
    waves = detrend(series)
    if waves.std() < _FLAT_MM:
        return _gathered(series, series, np.empty((0, len(series))), cycle)
    # vmdpy drops the newest value of a series of odd length, so the oldest is repeated.
    even = np.pad(waves, (len(waves) % 2, 0), "edge")
    modes = VMD(even, _VMD_BANDWIDTH_PENALTY, tau=0, K=_VMD_MODES, DC=True, init=1, tol=1e-7)[0]
    slowest, *others = modes[:, -len(series) :]
    return _gathered(series, series - waves + slowest, np.array(others), cycle)


def _gathered(series: Floats, trend: Floats, modes: Floats, cycle: int) -> Components:
    """Place each mode by the peak of its spectrum. Whatever the modes leave is random."""
    peaks = np.abs(np.fft.rfft(modes, axis=1)).argmax(axis=1) * cycle / len(series)
    slow, fast = peaks < _PERIODIC_BAND[0], peaks > _PERIODIC_BAND[1]
    trend = trend + modes[slow].sum(axis=0)
    periodic = modes[~slow & ~fast].sum(axis=0)
    return Components(trend, periodic, series - trend - periodic)
