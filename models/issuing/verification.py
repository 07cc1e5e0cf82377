"""Set the forecasts that were really issued beside what was read afterwards."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.evaluation.scoring import metrics_table, recorded_mm
from slopecast.models.forecasters.registry import ISSUED
from slopecast.models.record.periods import day_number
from slopecast.models.record.record import Record


def verification_table(record: Record, forecasts: pd.DataFrame) -> pd.DataFrame:
    """The issued rows of stored forecast tables, which carry their `issued_at` and `revision`.

    `observed_mm` is blank until there is an accepted reading, and after an instrument's offset.
    """
    case = ["station", "origin", "revision", "horizon"]
    unmoved = forecasts[forecasts["model"] == "no_change"].set_index(case)["displacement_mm"]
    table = forecasts[forecasts["model"] == ISSUED].reset_index(drop=True)
    table = table.assign(observed_mm=np.nan).join(unmoved.rename("no_change_mm"), on=case)
    dates = pd.DatetimeIndex(record.dates)
    station = pd.Index(record.stations).get_indexer(table["station"])
    origin, target = dates.get_indexer(table["origin"]), dates.get_indexer(table["date"])
    known = (station >= 0) & (origin >= 0)
    start_day = np.fmin(
        record.last_reading_day[origin[known], station[known]], _day_read(record, table[known])
    )
    table.loc[known, "observed_mm"] = recorded_mm(record, start_day, target[known], station[known])
    return table


def _day_read(record: Record, forecasts: pd.DataFrame) -> Floats:
    """When the value that each forecast started from was read. NaN if it has been corrected.

    Readings that arrived late may lie between that one and the origin, and an offset with them.
    """
    readings = record.readings[["station", "displacement_mm", "date"]].set_axis(
        ["station", "no_change_mm", "read"], axis=1
    )
    pairs = forecasts[["station", "no_change_mm", "origin"]].reset_index().merge(readings)
    earlier = pairs[pairs["read"].dt.normalize() <= pairs["origin"]]
    last = pd.Series(day_number(earlier["read"]), earlier["index"]).groupby(level=0).max()
    return np.asarray(last.reindex(forecasts.index), dtype=np.float64)


def verification_metrics(verification: pd.DataFrame) -> pd.DataFrame:
    """The scores of each origin's last revision, as in the `metrics` table."""
    last = verification.groupby("origin")["revision"].transform("max")
    standing = verification[verification["revision"] == last]
    return metrics_table(standing.rename(columns={"no_change_mm": "origin_mm"}))
