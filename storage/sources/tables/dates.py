"""Cells as dates and times. Day and month are never guessed."""

import calendar
import re
from contextlib import suppress
from datetime import datetime

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DateOrder, TableFormat

from .faults import are_stray
from .numbers import as_text
from .sheets import Place

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:(?:[T_,\s]+|日)(?P<time>\d{1,2}[:时h]\d.*))?$"
_TIME = re.compile(
    r"(?P<hour>\d\d?)[:时h](?P<minute>[0-5]?\d)分?(:?(?P<second>[0-5]\d([.,]\d+)?)秒?)?"
    r" ?(?P<half>[ap])?(?(half)\.?m\.?) ?(?P<utc>z|utc|gmt)?"
    r"((?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?",
    re.I,
)
_PACKED = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)?(Z?)$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/. 年]+(\d\d?)(?:月|[-/. 月]+(\d\d?)[日号]?)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)")
_MONTH = re.compile(r"\D*\d{4}\D*|\d{4}\D?\d\d?\D?|\d\d?\D\d{4}")
_EPOCHS = {"excel": ("1899-12-30", 86400), "unix": ("1970", 1), "unix_ms": ("1970", 1e-3)}


def parse_dates(cells: pd.Series, place: Place, column: int, form: TableFormat) -> pd.DataFrame:
    """`date`, on the local clock and NaT where unreadable.

    If any cell needs them, also `offset_min`, and `whole_month` for a month without a day.
    """
    if cells.dtype == "str" and not form.date_format:  # Arrow reads a column of ISO times whole.
        with suppress(pa.ArrowInvalid):
            cells = pa.array(cells).cast(pa.timestamp("us")).to_pandas().set_axis(cells.index)
    if cells.dtype.kind == "M":
        dates = _local(cells)
    else:
        codes, distinct = cells.factorize(use_na_sentinel=False)
        rows = cells.index[~pd.Series(codes).duplicated()]
        text = as_text(pd.Series(distinct, rows))
        if form.date_format:
            # A workbook's own dates need no format.
            dates = _formatted(text, form.date_format)
            if distinct.dtype == object:
                typed = text[[hasattr(cell, "year") for cell in distinct]].dropna()
                dates["date"] = dates["date"].fillna(_spelled(typed, place, column, None)["date"])
        else:
            dates = _spelled(text, place, column, form.date_order)
        dates = dates.take(codes).set_axis(cells.index)
    if form.timezone and "offset_min" in dates:
        utc = dates["date"] - pd.to_timedelta(dates["offset_min"], unit="min")
        converted = _local(utc.dt.tz_localize("UTC").dt.tz_convert(form.timezone))
        dates = dates.assign(**converted.fillna({"date": dates["date"]}))
    return dates


def is_date(text: str) -> bool:
    """Whether a cell could be a date, in any order of day and month."""
    parts = re.match(_DAY_AND_TIME, text)
    return bool(parts and any(_day(parts["day"], order) for order in ORDERS))


def is_time(text: str) -> bool:
    """Whether a cell is a time of day."""
    return bool(text) and not np.isnan(_time(text)[0])


def _local(times: pd.Series) -> pd.DataFrame:
    if times.dt.tz is None:
        return times.dt.as_unit("us").to_frame("date")
    local = times.dt.tz_localize(None)
    offset = (local - times.dt.tz_convert(None)) / pd.Timedelta(minutes=1)
    return pd.DataFrame({"date": local.dt.as_unit("us"), "offset_min": offset.astype(np.float32)})


def _formatted(text: pd.Series, date_format: str) -> pd.DataFrame:
    if date_format in _EPOCHS:
        epoch, tick_seconds = _EPOCHS[date_format]
        seconds = pd.to_numeric(text.str.replace(",", "."), errors="coerce") * tick_seconds
        elapsed = pd.to_timedelta(seconds.where(seconds.abs() < 8e9).round(), unit="s")
        times = pd.Timestamp(epoch) + elapsed
        return _local(times if date_format == "excel" else times.dt.tz_localize("UTC"))
    try:
        times = pd.to_datetime(text, format=date_format, errors="coerce", utc="%z" in date_format)
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format`: {error}. Write one such as `%d.%m.%Y`.") from None
    if re.search("%[dj]", date_format):
        return _local(times)
    return _local(times + pd.offsets.MonthEnd(0)).assign(whole_month=True)


def _spelled(text: pd.Series, place: Place, column: int, order: DateOrder | None) -> pd.DataFrame:
    """Days and times are parsed apart, since few of either are distinct."""
    unpacked = text.str.replace(_PACKED, r"\1-\2-\3 \4:\5\6\7", regex=True)
    parts = pc.extract_regex(pa.array(unpacked, pa.large_string()), _DAY_AND_TIME)
    day, time = (pc.struct_field(parts, i).to_pandas().set_axis(text.index) for i in (0, 1))
    order = order or _order(day.drop_duplicates(), place, column)
    codes, days = day.factorize()
    midnight = np.array([_day(label, order) for label in days], dtype="datetime64[us]")[codes]
    whole_month = np.array([bool(_MONTH.fullmatch(label)) for label in days])[codes]
    codes, times = time.factorize()
    seconds, offset = np.array([_time(label) for label in times]).reshape(-1, 2)[codes].T
    dates = pd.DataFrame(
        {"date": midnight + np.round(seconds * 1e6).astype("timedelta64[us]")}, text.index
    )
    dates = dates.assign(whole_month=whole_month) if whole_month.any() else dates
    return dates if np.isnan(offset).all() else dates.assign(offset_min=offset.astype(np.float32))


def _order(days: pd.Series, place: Place, column: int) -> DateOrder | None:
    """The only order that fits the file's dates, but for a stray one. None if none is needed."""
    year_last = np.array([bool(_YEAR_LAST.fullmatch(day)) for day in days], bool)
    others, days = days[~year_last], days[year_last]
    readings = {order: [_day(day, order) for day in days] for order in ORDERS}
    possible = sum(any(meanings) for meanings in zip(*readings.values(), strict=True))
    misses = {order: possible - sum(map(bool, readings[order])) for order in ORDERS}
    fewest = min(misses.values())
    fitting = [order for order in ORDERS if misses[order] == fewest]
    if fewest and not are_stray(fewest, sorted(misses.values())[1]):
        fitting = []
    doubtful = [
        index
        for index in range(len(days))
        if len({readings[order][index] for order in fitting or ORDERS[:2]}) > 1
    ]
    if fitting and not doubtful:
        return fitting[0]
    if are_stray(len(days), sum(map(is_date, others))):
        return None
    index = doubtful[0] if doubtful else 0
    cause = (
        "the file does not tell which part is the day"
        if fitting
        else "the file's dates do not keep to one order of day and month"
    )
    choices = " or ".join(f'`date_order = "{order}"`' for order in fitting or ORDERS[:2])
    address = place.address(days.index[index], column)
    raise InputError(f"{address}: `{days.iloc[index]}` is in doubt, for {cause}. Set {choices}.")


def _day(text: str, order: DateOrder | None) -> datetime | None:
    """A month without a day stands for its last."""
    if re.fullmatch(r"\d+\.\d+", text):  # 2007.1 may be January, October or a decimal year.
        return None
    if parts := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)?", text) or _YEAR_FIRST.fullmatch(text):
        year, month, day = parts.groups()
    elif order and (parts := _YEAR_LAST.fullmatch(text)):
        year, month, day = (parts[order.index(part) + 1] for part in "ymd")
        if len(year) == 2:
            year = datetime.strptime(year, "%y").year
    elif parts := re.fullmatch(r"(\d\d?)[-/](\d{4})", text):
        year, month, day = parts[2], parts[1], None
    else:
        return _day_in_words(text)
    with suppress(ValueError):
        if int(year) >= 1000:
            last = calendar.monthrange(int(year), int(month))[1]
            return datetime(int(year), int(month), int(day or last))
    return None


def _day_in_words(text: str) -> datetime | None:
    if len(text) > 40 or not re.search("(?i)jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec", text):
        return None
    with suppress(ValueError, OverflowError):
        # Two defaults show which parts the text leaves out.
        first, second = (
            dateutil.parser.parse(text, default=default, ignoretz=True)
            for default in (datetime(2000, 1, 1), datetime(2004, 1, 31))
        )
        if first.year == second.year:
            return datetime(second.year, second.month, second.day)
    return None


def _time(text: str) -> tuple[float, float]:
    """Seconds since midnight and minutes ahead of UTC. Either may be NaN."""
    if not text:
        return 0.0, np.nan
    if not (parts := _TIME.fullmatch(text)):
        return np.nan, np.nan
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] in "pP")
    total = (
        hour * 3600 + int(parts["minute"]) * 60 + float((parts["second"] or "0").replace(",", "."))
    )
    offset = 0.0 if parts["utc"] else np.nan
    if parts["sign"]:
        offset = int(parts["sign"] + "1") * (int(parts["hours"]) * 60 + int(parts["minutes"] or 0))
    # 24:00 closes its own day, whose rain it may hold.
    return (min(total, 86399.999999) if total <= 86400 else np.nan), offset
