"""The Three Gorges displacement workbooks: a sheet for each year, four columns for each station."""

import re
import unicodedata

import pandas as pd

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource

from .channels import Channel, RowKeys, ValueColumns, read_channels
from .numbers import as_text
from .sheets import Sheet
from .units import plain

_HEADER_ROWS = 2
_STATION = re.compile(r"点名\s*:\s*([^\s(]+)")


def year_sheets(sheets: list[Sheet]) -> dict[int, Sheet]:
    """The sheets that are named for a year, such as `2007年`, by that year."""
    return {
        int(year[1]): sheet
        for sheet in sheets
        if (year := re.fullmatch(r"\s*(\d{4})年?\s*", sheet.title or "")) and sheet.head
    }


def read_ncdc(sheets: list[Sheet], source: DisplacementSource, file_name: str) -> list[Channel]:
    """A channel for each station in each year."""
    if not (by_year := year_sheets(sheets)):
        raise InputError(f"{file_name} has no sheet such as `2007年`. Remove `layout`.")
    channels = []
    for year, sheet in sorted(by_year.items()):
        values = _stations(sheet, projected=source.azimuth_deg is not None)
        columns = [0, *(column for station in values for column in station.headers)]
        body = sheet.body(columns, _HEADER_ROWS, len(sheet.head[0]))
        months = _month_ends(as_text(body.cells[0]))
        # A sheet opens with the December before, and may run on into years that have their own.
        years = months.dt.year
        kept = ~((years < year) | ((years > year) & years.isin(list(by_year))))
        body.cells, dates = body.cells[kept], months[kept].to_frame("date").assign(whole_month=True)
        keys = RowKeys(dates, 0, as_text(body.cells[0][dates["date"].isna()]))
        channels += read_channels(body, keys, values, source)
    for channel in channels:
        # Every sheet ends in the year's change and the credit, which need no remark.
        channel.findings = [finding for finding in channel.findings if finding.severity != "note"]
    return channels


def _stations(sheet: Sheet, projected: bool) -> list[ValueColumns]:
    titles, headers = [*sheet.head, []][:_HEADER_ROWS]
    # ΔY is east, ΔX north and ΔF the length of the movement.
    wanted = ("δy", "δx") if projected else ("δf",)
    stations = []
    for start, title in enumerate(titles):
        if station := _STATION.match(unicodedata.normalize("NFKC", title)):
            columns = {
                plain(name)[:2]: column
                for column, name in enumerate(headers[start : start + 4], start)
            }
            if not set(wanted) <= set(columns):
                raise InputError(
                    f"{sheet.place.address(2, start)}: {station[1]} lacks the headers ΔX, ΔY and "
                    "ΔF. Restore them."
                )
            found = {columns[name]: headers[columns[name]] for name in wanted}
            stations.append(ValueColumns(station[1], found))
    if not stations:
        raise InputError(f"{sheet.place.name} has no `点名:` in its first row. Remove `layout`.")
    return stations


def _month_ends(labels: pd.Series) -> pd.Series:
    """Months are numbers such as 2007.9, so October is 2007.1 as well. Its neighbours tell."""
    parts = labels.str.extract(r"^(\d{4})\.(0?[1-9]|1[0-2])$").dropna().astype(int)
    year, month = parts[0], parts[1]
    follows = year == year.shift()
    opens_late = (year == year.shift(-1)) & (month.shift(-1) > 10)
    month = month.mask((month == 1) & (follows | opens_late), 10)
    ends = pd.to_datetime({"year": year, "month": month, "day": 1}) + pd.offsets.MonthEnd(0)
    return ends.astype("datetime64[us]").reindex(labels.index)
