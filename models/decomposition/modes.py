"""EMD and VMD of one series, with their modes gathered into three parts by frequency.

Both mirror a series at its ends, which would fold a steady creep into a slow wave. So the
least-squares line is taken out first, and counted as trend.
"""

import numpy as np
from PyEMD import EMD
from scipy.signal import detrend
from vmdpy import VMD

from ..arrays import Floats
from .components import Components

# A mode is periodic when it swings this often in a cycle. Slower is trend, and faster is random.
_PERIODIC_BAND = 0.5, 3.5
_VMD_BANDWIDTH_PENALTY = 2000
_FLAT_MM = 1e-9


def emd(series: Floats, cycle: int) -> Components:
    """Empirical mode decomposition. A mode's frequency is that of its spectrum's peak."""
    waves = detrend(series)
    sifter = EMD()
    sifter.emd(waves)
    modes, residue = sifter.get_imfs_and_residue()
    peaks = np.abs(np.fft.rfft(modes, axis=1)).argmax(axis=1) * cycle / len(series)
    slow, fast = peaks < _PERIODIC_BAND[0], peaks > _PERIODIC_BAND[1]
    return Components(
        series - waves + residue + modes[slow].sum(axis=0),
        modes[~slow & ~fast].sum(axis=0),
        modes[fast].sum(axis=0),
    )


def vmd(series: Floats, cycle: int) -> Components:
    """Variational mode decomposition into three modes, the first held at zero frequency.

    The random part is the fastest mode, and whatever the three modes leave.
    """
    waves = detrend(series)
    if waves.std() < _FLAT_MM:
        return Components(series, np.zeros(len(series)), np.zeros(len(series)))
    # vmdpy drops the newest value of a series of odd length, so the oldest is repeated.
    even = np.pad(waves, (len(waves) % 2, 0), "edge")
    penalty = _VMD_BANDWIDTH_PENALTY * (cycle / 12) ** 2
    modes, _, centres = VMD(even, alpha=penalty, tau=0, K=3, DC=True, init=1, tol=1e-7)
    slow, periodic, _ = modes[np.argsort(centres[-1]), -len(series) :]
    return Components(series - waves + slow, periodic, waves - slow - periodic)
