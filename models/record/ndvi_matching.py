"""Continue a monthly NDVI series with another sensor's, without a step and without look-ahead.

Both series are frames indexed by the month's last day, with `ndvi` and `valid_fraction`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

# A month counts as overlap where both sensors saw at least this share of the ROI.
_MIN_VALID_FRACTION = 0.5
MIN_OVERLAP_MONTHS = 3
# The spread of NDVI is mostly its seasons, so it takes a year of months to compare two spreads.
_MIN_MONTHS_FOR_GAIN = 12
_GAIN_LIMITS = 0.5, 2.0


class SensorMatch(NamedTuple):
    """reference ≈ gain x successor + offset, with this RMSE over the months of overlap."""

    gain: float
    offset: float
    months: int
    rmse: float


def match_sensors(reference: pd.DataFrame, successor: pd.DataFrame) -> SensorMatch | None:
    """Give the successor the reference's mean and spread. None if the overlap is too short.

        gain = sd(reference) / sd(successor),   offset = mean(reference) - gain x mean(successor)

    Least squares would shrink the seasons by the sensors' noise, which is a step in amplitude.
    """
    clear = [
        months.loc[months["valid_fraction"] >= _MIN_VALID_FRACTION, "ndvi"]
        for months in (reference, successor)
    ]
    old, new = pd.concat(clear, axis=1, join="inner").to_numpy().T
    if len(old) < MIN_OVERLAP_MONTHS:
        return None
    has_gain = len(old) >= _MIN_MONTHS_FOR_GAIN and new.std() > 0
    gain = float(np.clip(old.std() / new.std(), *_GAIN_LIMITS)) if has_gain else 1.0
    residuals = old - gain * new
    return SensorMatch(gain, float(residuals.mean()), len(old), float(residuals.std()))


def continue_series(
    series: pd.DataFrame, successor: pd.DataFrame, continued: pd.DatetimeIndex
) -> tuple[pd.DataFrame, SensorMatch | None]:
    """The series with its `continued` months taken from the successor, and the newest match.

    Each month is matched on earlier months alone, so no later one changes it. It stays as it was
    where the successor saw nothing, or cannot be matched. A successor with no earlier value to
    follow is taken as it is. The result has a row for every month that either series spans.
    """
    reference = series.drop(continued, errors="ignore").dropna(subset="ndvi")
    taken = successor[successor.index.isin(continued)].dropna(subset="ndvi")
    match = None
    for month in taken.index:
        earlier = reference[reference.index < month]
        if match := match_sensors(earlier, successor):
            matched = match.gain * taken.at[month, "ndvi"] + match.offset
            taken.at[month, "ndvi"] = np.clip(matched, -1, 1)
        elif len(earlier):
            taken = taken.drop(month)
    spanned = series.index.union(successor.index.intersection(continued))
    if len(spanned):
        spanned = pd.date_range(spanned.min(), spanned.max(), freq="ME", unit="us")
    months = pd.concat([series.drop(taken.index, errors="ignore"), taken]).reindex(spanned)
    return months.fillna({"valid_fraction": 0.0}).rename_axis("date"), match
