"""The `components` table."""

import numpy as np
import pandas as pd

from slopecast.models.record.record import Record

from .components import Components
from .ewma import ewma
from .tsd import tsd

METHODS = {"ewma": ewma, "tsd": tsd}
PART_COLUMNS = [f"{part}_mm" for part in Components._fields]


def components_table(record: Record) -> pd.DataFrame:
    """Each station's parts by each method, from its first accepted reading to its last.

    Gaps and offsets are bridged for the decomposition. Wherever there is a reading, the parts add
    up to it, since the trend takes the instrument's offsets back.
    """
    if not len(record) or not (history := record.at(-1)).stations:
        return pd.DataFrame(columns=["date", "station", "method", *PART_COLUMNS])
    tables = []
    for column, station in enumerate(history.stations):
        read = np.flatnonzero(np.isfinite(history.displacement_mm[:, column]))
        span = slice(read[0], read[-1] + 1)
        readings = history.displacement_mm[span, column]
        series = pd.Series(readings).interpolate().to_numpy()
        jumps = np.diff(series, prepend=series[0])
        # An offset spreads over the gap before it, where the increments are unknown too.
        offsets = np.cumsum(np.where(np.isnan(history.increments_mm[span, column]), jumps, 0))
        for method, decompose in METHODS.items():
            trend, periodic, random = decompose(series - offsets, history.periods_per_year)
            parts = dict(zip(PART_COLUMNS, (trend + offsets, periodic, random), strict=True))
            labels = {"date": history.dates[span].astype("datetime64[us]"), "station": station}
            tables.append(pd.DataFrame({**labels, "method": method, **parts}))
    return pd.concat(tables, ignore_index=True)
