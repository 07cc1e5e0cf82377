"""What every decomposition returns."""

from typing import NamedTuple

from slopecast.models.arrays import Floats


class Components(NamedTuple):
    """Three parts, each shaped like the series, that add up to it. Time is the first axis."""

    trend: Floats
    periodic: Floats
    random: Floats
