"""Set the forecasts that were really issued beside what was read afterwards."""

import numpy as np
import pandas as pd

from slopecast.models.evaluation.scoring import metrics_table
from slopecast.models.forecasters.registry import ISSUED
from slopecast.models.record.record import Record


def verification_table(record: Record, forecasts: pd.DataFrame) -> pd.DataFrame:
    """The issued rows of stored forecast tables, which carry their `issued_at` and `revision`.

    `observed_mm` is blank until there is an accepted reading, and after an instrument's offset.
    """
    case = ["station", "origin", "revision", "horizon"]
    unmoved = forecasts[forecasts["model"] == "no_change"].set_index(case)["displacement_mm"]
    table = forecasts[forecasts["model"] == ISSUED].reset_index(drop=True)
    table = table.assign(observed_mm=np.nan).join(unmoved.rename("no_change_mm"), on=case)
    if len(record):
        history = record.at(-1)
        dates = pd.DatetimeIndex(history.dates)
        station = pd.Index(history.stations).get_indexer(table["station"])
        origin, target = dates.get_indexer(table["origin"]), dates.get_indexer(table["date"])
        offsets = history.after_offset.cumsum(axis=0)
        comparable = (np.minimum(origin, target) >= 0) & (station >= 0)
        comparable &= offsets[origin, station] == offsets[target, station]
        table["observed_mm"] = np.where(
            comparable, history.displacement_mm[target, station], np.nan
        )
    return table


def verification_metrics(verification: pd.DataFrame) -> pd.DataFrame:
    """The scores of each origin's last revision, as in the `metrics` table."""
    last = verification.groupby("origin")["revision"].transform("max")
    standing = verification[verification["revision"] == last]
    return metrics_table(standing.rename(columns={"no_change_mm": "origin_mm"}))
