"""The calendar. A period is a month, a week ending on Sunday or a day, labelled by its last day."""

from typing import Any, Literal

import numpy as np

from slopecast.models.arrays import Dates, Floats, Integers

from .medians import trailing_median

Step = Literal["month", "week", "day"]

PERIODS_PER_YEAR: dict[Step, int] = {"month": 12, "week": 52, "day": 365}
DAY = np.timedelta64(1, "D")
# Three intervals, less the slack that months of unequal length need.
STOPPED_AFTER_INTERVALS = 2.85
_RECENT_INTERVALS = 25
_THURSDAY = 3  # The weekday of numpy's day zero.


def period_number(times: Any, step: Step) -> Integers:
    """Numbers that rise by one from each period to the next."""
    unit = "datetime64[M]" if step == "month" else "datetime64[D]"
    numbers = np.asarray(times, dtype="datetime64[us]").astype(unit).astype(np.int64)
    return (numbers + _THURSDAY) // 7 if step == "week" else numbers


def period_end(numbers: Any, step: Step) -> Dates:
    """The last day of each numbered period."""
    following = np.asarray(numbers, dtype=np.int64) + 1
    if step == "week":
        following = following * 7 - _THURSDAY
    unit = "datetime64[M]" if step == "month" else "datetime64[D]"
    return np.asarray(following.astype(unit).astype("datetime64[D]") - DAY)


def period_days(dates: Dates, step: Step) -> Floats:
    """The length of the period that each date lies in."""
    numbers = period_number(dates, step)
    return (period_end(numbers, step) - period_end(numbers - 1, step)) / DAY


def shifted(dates: Any, periods: Any, step: Step) -> Dates:
    """The last day of the period that lies so many periods after each date's own."""
    return period_end(period_number(dates, step) + periods, step)


def day_number(times: Any) -> Floats:
    """Days since 1970, with the time of day as a fraction."""
    return np.asarray((np.asarray(times, dtype="datetime64[us]") - np.datetime64(0, "D")) / DAY)


def usual_interval_days(times: Any) -> Floats:
    """At each of a source's readings, the median of the recent intervals. NaN at the first."""
    days = day_number(times)
    return np.append(np.nan, trailing_median(np.diff(days), _RECENT_INTERVALS))[: len(days)]
