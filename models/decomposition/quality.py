"""The second paper's indices of a decomposition's quality."""

import numpy as np

from slopecast.models.arrays import Floats

from .components import Components


def quality_indices(series: Floats, parts: Components) -> dict[str, float]:
    """The indices of one series in mm, (periods,), and its parts.

    RE is the relative reconstruction error, and TCE that in the last period. The paper gives no
    formulas, so TSI and PFI are root mean squares: of the trend's second difference, and of the
    periodic part's first.
    """
    error = series - np.sum(parts, axis=0)
    return {
        "re": float(np.linalg.norm(error) / (np.linalg.norm(series) or 1)),
        "tce_mm": abs(error[-1]),
        "tsi_mm": np.sqrt(np.mean(np.diff(parts.trend, 2) ** 2)),
        "pfi_mm": np.sqrt(np.mean(np.diff(parts.periodic) ** 2)),
        "periodic_bias_mm": abs(parts.periodic.mean()),
        "random_spread_mm": parts.random.std(),
    }
