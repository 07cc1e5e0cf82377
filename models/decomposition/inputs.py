"""What each part's network reads, from decomposed signals."""

from collections.abc import Mapping

import numpy as np

from slopecast.models.arrays import Flags, Floats, Integers
from slopecast.models.networks.samples import windows

from .factors import (
    BAND_OF,
    CANDIDATES,
    DISPLACEMENT,
    FACTORS,
    SIGNIFICANCE,
    Signals,
    factor,
    filtered,
    parts_of,
    spearman,
)

# The longest span of any input, in periods before its own.
LAGS = 3
# A multi-factor window begins with the part and its change. The candidate factors follow.
_OWN_CHANNELS = 2


def part_windows(
    found: Signals, part: str, origins: Integers, length: int, scale_mm: Floats
) -> Floats:
    """(origins, stations, length, channels). Displacement is in units of each station's scale."""
    own = found[part] / scale_mm
    channels = [own, _change(own, 1)]
    if part == "trend":
        total = np.sum(parts_of(found), axis=0) / scale_mm
        channels = [total, *channels, *(_change(total, span) for span in range(1, LAGS + 1))]
    else:
        for name in CANDIDATES:
            unit = scale_mm if FACTORS[name].source == DISPLACEMENT else 1.0
            channels.append(factor(found, name, BAND_OF[part]) / unit)
    cut = windows(np.stack(channels, axis=-1), origins, length).swapaxes(1, 2)
    if part == "trend":
        # Cumulative values leave the range of the training data, unless counted from the origin.
        cut[..., :2] -= cut[:, :, -1:, :1].copy()
    return cut


def selected_channels(part: str, training_windows: Floats) -> Flags:
    """The part's own channels, and each factor that ranks with the part in the same period."""
    newest = training_windows[:, -1].T
    keep = np.ones(len(newest), dtype=bool)
    if part in BAND_OF:
        p_values = [spearman(newest[0], candidate)[1] for candidate in newest[_OWN_CHANNELS:]]
        keep[_OWN_CHANNELS:] = np.less(p_values, SIGNIFICANCE)
    return keep


def continued(found: Signals, changes: Mapping[str, Floats], cycle: int) -> Signals:
    """Carry the parts on by their changes, (stations, horizon).

    A driver repeats last year's low band, and its high band is unknown.
    """
    coming = {part: found[part][-1] + np.cumsum(each.T, axis=0) for part, each in changes.items()}
    last_year = len(found["trend"]) - cycle + np.arange(len(coming["trend"])) % cycle
    for name in found.keys() - changes.keys():
        repeated = windows(found[name], last_year, 1)[:, 0]
        coming[name] = repeated if name.endswith("/low") else np.full_like(repeated, np.nan)
    return {name: np.concatenate([series, coming[name]]) for name, series in found.items()}


def _change(series: Floats, periods: int) -> Floats:
    return filtered(series, (1, *[0] * (periods - 1), -1))
