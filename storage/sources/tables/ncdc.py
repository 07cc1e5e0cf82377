"""The Three Gorges displacement workbooks: a sheet for each year, four columns for each station."""

import re
import unicodedata

import pandas as pd

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource

from .grids import Grid
from .headers import plain
from .numbers import as_text
from .rows import Piece, Series, make_piece, settle_undated

_HEADER_ROWS = 2
_STATION = re.compile(r"点名\s*:\s*([^\s(]+)")


def year_sheets(grids: list[Grid]) -> dict[int, Grid]:
    return {
        int(year[1]): grid
        for grid in grids
        if (year := re.fullmatch(r"\s*(\d{4})年?\s*", grid.sheet or "")) and grid.head
    }


def read_ncdc(grids: list[Grid], source: DisplacementSource, file_name: str) -> list[Piece]:
    sheets = year_sheets(grids)
    if not sheets:
        raise InputError(f"{file_name} has no sheet such as `2007年`. Remove `layout`.")
    pieces = []
    for year, grid in sorted(sheets.items()):
        series = _series(grid, projected=source.azimuth_deg is not None)
        columns = [0, *(column for each in series for column in each.columns)]
        body = grid.body(columns, _HEADER_ROWS, len(grid.head[0]))
        labels = as_text(body.cells[0])
        months = _month_ends(labels)
        # A sheet opens with the December before, and may run on into years that have their own.
        years = months.dt.year
        own = ~((years < year) | ((years > year) & years.isin(list(sheets))))
        body.cells, months = body.cells[own], months[own]
        for each in series:
            piece = make_piece(
                grid, body, months.to_frame("date").assign(whole_month=True), each, source
            )
            settle_undated(piece, labels[months.index[months.isna()]], 0, source)
            # Every sheet ends in the year's change and the credit, which need no remark.
            piece.findings = [found for found in piece.findings if found.severity != "note"]
            pieces.append(piece)
    return pieces


def _series(grid: Grid, projected: bool) -> list[Series]:
    titles, headers = [*grid.head, []][:_HEADER_ROWS]
    series = []
    for start, title in enumerate(titles):
        if station := _STATION.match(unicodedata.normalize("NFKC", title)):
            own = {plain(name)[:2]: start + i for i, name in enumerate(headers[start : start + 4])}
            # ΔY is east, ΔX north and ΔF the length of the movement.
            wanted = ("δy", "δx") if projected else ("δf",)
            if not set(wanted) <= set(own):
                raise InputError(
                    f"{grid.place.address(2, start)}: {station[1]} lacks the headers ΔX, ΔY and "
                    "ΔF. Restore them."
                )
            columns = [own[name] for name in wanted]
            series.append(Series(station[1], columns, [headers[each] for each in columns]))
    if not series:
        raise InputError(f"{grid.place.name} has no `点名:` in its first row. Remove `layout`.")
    return series


def _month_ends(labels: pd.Series) -> pd.Series:
    """Months are numbers such as 2007.9, so October is 2007.1 as well. Its neighbours tell."""
    parts = labels.str.extract(r"^(\d{4})\.(0?[1-9]|1[0-2])$").dropna().astype(int)
    year, month = parts[0], parts[1]
    follows = year == year.shift()
    opens_late = (year == year.shift(-1)) & (month.shift(-1) > 10)
    month = month.mask((month == 1) & (follows | opens_late), 10)
    ends = pd.to_datetime({"year": year, "month": month, "day": 1}) + pd.offsets.MonthEnd(0)
    return ends.astype("datetime64[us]").reindex(labels.index)
