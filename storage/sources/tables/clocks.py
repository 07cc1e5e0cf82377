"""The site's clock: what it shows now, and the hour that it shows twice when summer time ends."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

_EARLIEST_ZONE = timedelta(hours=14)
_FAST_CLOCK = timedelta(hours=1)  # A logger may run fast, or be left on summer time.
_QUARTER = timedelta(minutes=15)  # Every zone changes its clocks on a quarter of an hour.


def when(time: datetime) -> str:
    """A time as messages show it: to the second, and as a plain date at midnight."""
    return f"{pd.Timestamp(time).floor('s')}".removesuffix(" 00:00:00")


def latest_possible(timezone: str | None) -> datetime:
    """The latest local time that a reading taken by now can bear."""
    if timezone:
        return datetime.now(ZoneInfo(timezone)).replace(tzinfo=None) + _FAST_CLOCK
    return datetime.now(UTC).replace(tzinfo=None) + _EARLIEST_ZONE


def unfold(rows: pd.DataFrame, timezone: str) -> pd.Series:
    """The dates of `rows`, which run oldest first, with each repeated hour put in order.

    Its two passes share the one hour on the clock, so 02:00 and 02:00 become 02:00 and 02:30. A
    row is of the second pass if its `offset_min` says so, or once its station's times turn back.
    """
    zone, dates = ZoneInfo(timezone), rows["date"]
    distinct = pd.DatetimeIndex(dates.dropna().unique())
    twice = distinct[distinct.tz_localize(zone, "NaT", "shift_forward").isna()]
    if twice.empty:
        return dates
    repeated = rows[dates.isin(twice)]
    times = repeated["date"]
    hours = [_repeated_hour(time.to_pydatetime(), zone) for time in twice.floor(_QUARTER)]
    hour = pd.DataFrame(hours, twice, ["start", "length", "first_offset"]).loc[times]
    hour = hour.set_axis(times.index)
    keys = [repeated["station"], hour["start"]]
    second = (times <= times.groupby(keys).shift()).groupby(keys).cummax()
    if "offset_min" in repeated:
        offsets = pd.to_timedelta(repeated["offset_min"], unit="min")
        second = second.where(offsets.isna(), offsets < hour["first_offset"])
    elapsed = times - hour["start"] + hour["length"] * second.astype(np.int8)
    dates = dates.copy()
    dates[times.index] = (hour["start"] + elapsed / 2).dt.as_unit("us")
    return dates


def _repeated_hour(time: datetime, zone: ZoneInfo) -> tuple[datetime, timedelta, timedelta]:
    """Its start on the clock, its length, and the offset from UTC during its first pass."""

    def offset(moment: datetime, fold: int) -> timedelta:
        return zone.utcoffset(moment.replace(fold=fold)) or timedelta()

    while offset(time - _QUARTER, 0) != offset(time - _QUARTER, 1):
        time -= _QUARTER
    return time, offset(time, 0) - offset(time, 1), offset(time, 0)
