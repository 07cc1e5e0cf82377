"""A trailing median that is fast on a logger's millions of readings."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats


def trailing_median(values: Floats, count: int, least: int = 1) -> Floats:
    """The median of each value and those before it, up to `count`. NaN with fewer than `least`."""
    # Imported here, since a run with nothing to do needs no SciPy.
    from scipy.ndimage import rank_filter

    first = pd.Series(values[:count]).expanding(least).median().to_numpy()
    if len(values) <= count:
        return np.array(first)
    ranks = {(count - 1) // 2, count // 2}
    middles = [rank_filter(values, rank, count, origin=(count - 1) // 2) for rank in ranks]
    return np.append(first, np.mean(middles, axis=0)[count:])
