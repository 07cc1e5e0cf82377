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
