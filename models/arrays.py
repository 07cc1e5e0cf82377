"""Names for the kinds of array that the models exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Pixels = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Dates = NDArray[np.datetime64]
# Everything that a fit has learnt, as plain arrays, so that it is stored without pickle.
Weights = dict[str, NDArray[Any]]


def lengths(vectors: Floats) -> Floats:
    """The length of each vector along the last axis."""
    if vectors.shape[-1] == 1:  # Most stations have one axis, and loggers millions of readings.
        return np.abs(vectors[..., 0])
    return np.asarray(np.linalg.norm(vectors, axis=-1))
