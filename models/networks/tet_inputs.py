"""The second paper's inputs: what each part's network reads from the decomposed signals."""

from collections.abc import Mapping

import numpy as np

from slopecast.models.arrays import Flags, Floats, Integers
from slopecast.models.decomposition.factors import (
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

from .samples import windows

# The longest span of any input, in periods before the one that it stands for.
LAGS = 3
# A multi-factor window begins with the part and its change. The candidate factors follow.
_PART_CHANNELS = 2


def part_windows(
    signals: Signals, part: str, origins: Integers, length: int, scale_mm: Floats
) -> Floats:
    """The inputs of one part's network, (origins, stations, length, channels).

    The trend's channels are displacement, the trend, its change, and the movement over one, two
    and three periods. Another part's are itself, its change and every candidate factor in its
    band. Displacement is in units of `scale_mm`, (stations,).
    """
    values = signals[part] / scale_mm
    channels = [values, _change(values, 1)]
    if part == "trend":
        total = np.sum(parts_of(signals), axis=0) / scale_mm
        channels = [total, *channels, *(_change(total, span) for span in range(1, LAGS + 1))]
    else:
        for name in CANDIDATES:
            unit = scale_mm if FACTORS[name].source == DISPLACEMENT else 1.0
            channels.append(factor(signals, name, BAND_OF[part]) / unit)
    inputs = windows(np.stack(channels, axis=-1), origins, length).swapaxes(1, 2)
    if part == "trend":
        # Cumulative values leave the range of the training data, unless counted from the origin.
        inputs[..., :2] -= inputs[:, :, -1:, :1].copy()
    return inputs


def selected_channels(part: str, training_windows: Floats) -> Flags:
    """Which channels of (samples, length, channels) a network may use.

    A factor is kept if its rank correlation with the part, in the same period, is significant.
    """
    newest = training_windows[:, -1].T
    keep = np.ones(len(newest), dtype=bool)
    if part in BAND_OF:
        p_values = [spearman(newest[0], candidate)[1] for candidate in newest[_PART_CHANNELS:]]
        keep[_PART_CHANNELS:] = np.less(p_values, SIGNIFICANCE)
    return keep


def extended(signals: Signals, changes_mm: Mapping[str, Floats], cycle: int) -> Signals:
    """The signals, longer by the forecast changes of each part, (stations, horizon).

    A driver repeats its low band of `cycle` periods before, and its high band is unknown.
    """
    coming = {
        part: signals[part][-1] + np.cumsum(change.T, axis=0) for part, change in changes_mm.items()
    }
    last_year = len(signals["trend"]) - cycle + np.arange(len(coming["trend"])) % cycle
    for name in signals.keys() - changes_mm.keys():
        repeated = windows(signals[name], last_year, 1)[:, 0]
        coming[name] = repeated if name.endswith("/low") else np.full_like(repeated, np.nan)
    return {name: np.concatenate([series, coming[name]]) for name, series in signals.items()}


def _change(series: Floats, periods: int) -> Floats:
    return filtered(series, (1, *[0] * (periods - 1), -1))
