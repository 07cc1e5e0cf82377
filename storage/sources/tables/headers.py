"""Find a table's header among title rows, and its columns by their names."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import Quantity, Unit
from slopecast.storage.site.tables import Column, TableFormat

from .dates import is_date, is_time
from .grids import HEAD_ROWS, Grid

_DATE = re.compile(
    r"((survey|reading|observation|measurement) )?(dates?|time|date ?time|time ?stamp|datum|fecha)"
    r"( (utc|gmt|local|[ymd]{2,4})\b.*)?|(测量|监测|观测|采集)?(日期|时间|年月|日期时间)"
)
_CALENDAR = ("year|年|年份", "month|月|月份", "day|日")
_STATION = re.compile(
    r"((monitoring|survey) )?(station|point|sensor|target|prism|marker|benchmark)"
    r"( ?(id|name|code))?|(监?测)?点(名|号|位|编号|名称)?|测站|站点|站名|站号"
)
# Words that make a column something other than the quantity that it mentions.
_DERIVED = re.compile(
    r"\b(rate|velocity|speed|intensity|max\w*|flag|quality|error|std|sigma|predicted|forecast"
    r"|d?[xyz]|east\w*|north\w*|up|vertical|direction)\b|速率|速度|强度|最大|方向|垂直|预测"
)
_REMARK = re.compile(r"(notes?|remarks?|comments?|status|备?注)\b")
_UNIT_WORDS: dict[Unit, str] = {
    "mm": "mm|millimet(er|re)s?|毫米",
    "cm": "cm|centimet(er|re)s?|厘米",
    "m": "m|met(er|re)s?|masl|(?<![毫厘分千微])米",
    "in": "in$|inch(es)?",
    "ft": "ft|feet",
}
_FOREIGN_UNIT = re.compile(r"\b([kmh]?pa|m?bar|psi|[dkμu]m|m?v|hz|deg)\b|分米|千米|微米")
_FRACTION = re.compile(r"(?i)(\b0[.,]0*1|\b1/10+)\s*(mm|cm|m|in|毫米)\b|tenths|hundredths")
_DATE_WORD = re.compile(r"(\b|_)(dates?|time|datetime|timestamp|datum|fecha)(\b|\d)|日期|时间")
_RATE = re.compile(r"(?:m|in|米)\s*(?:/|per )\s*(\w+)", re.I)


class NoSuchColumnError(InputError):
    """This grid is not the table that is looked for, though another sheet may be."""


class NoUnitError(InputError):
    """Neither a column's header nor the site file gives its unit."""


def plain(text: str) -> str:
    """Without regard to case, width, punctuation or spacing."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


def unit_in(header: str) -> Unit | None:
    # A capital M or IN alone is more often part of a station's name.
    words = plain(re.sub(r"(?<![(\[（/])\b(M|IN)\b", "", header.replace("_", " ")))
    found = [
        unit
        for unit, pattern in _UNIT_WORDS.items()
        if re.search(rf"(?<![a-z0-9])({pattern})(?![a-z0-9])(?! \d+$)", words)
    ]
    return found[0] if len(found) == 1 and not _FRACTION.search(header) else None


def without_unit(header: str) -> str:
    if not unit_in(header):
        return header
    units = "|".join(_UNIT_WORDS.values())
    return re.sub(rf"(?i)([\s_/]+|\s*[(\[（])({units})(/\w+)?[)\]）]?$", "", header) or header


def has_other_unit(header: str, is_rain: bool) -> bool:
    """A rate or a pressure, which no factor turns into a length. Daily rain is often in mm/d."""
    if rate := _RATE.search(header):
        return not (is_rain and rate[1].lower() in ("d", "day", "天", "日", "month", "月"))
    return not unit_in(header) and bool(
        _FOREIGN_UNIT.search(plain(header)) or re.search("[°℃%]", header)
    )


@dataclass(frozen=True)
class Header:
    grid: Grid
    skip: int  # The rows before the data.
    parts: list[list[str]]  # For each column, its texts in the rows of the header.
    # Columns that are ignored, or that belong to other dates. Their `parts` are empty.
    hidden: frozenset[int] = frozenset()

    def without(self, columns: set[int]) -> "Header":
        parts = [[] if column in columns else each for column, each in enumerate(self.parts)]
        return replace(self, parts=parts, hidden=self.hidden | columns)

    def blocks(self) -> list["Header"]:
        """A header for each of the tables that stand side by side, each with dates of its own."""
        width = len(self.parts)
        dated = [
            column
            for column, name in enumerate(self.names)
            if _DATE_WORD.search(plain(name)) and any(map(is_date, self.sample(column)))
        ]
        numeric = [
            column
            for column in range(width)
            if column not in dated
            and not any(map(is_time, self.sample(column)))
            and (self.holds_numbers(column) or (self.parts[column] and not self.sample(column)))
        ]
        if not dated or not numeric:
            return [self]
        # Values follow their dates, unless the table begins with values and ends with dates.
        way = -1 if numeric[0] < dated[0] and numeric[-1] < dated[-1] else 1
        blocks: list[list[int]] = [[]]
        for column in range(width)[dated[::way][0] :: way]:
            if (
                column in dated
                and set(blocks[-1]) & set(numeric)
                and way * column < max(way * each for each in numeric)
            ):
                blocks.append([])
            blocks[-1].append(column)
        everything = {column for block in blocks for column in block}
        return [self.without(everything - set(block)) for block in blocks]

    @property
    def names(self) -> list[str]:
        return [" ".join(parts) for parts in self.parts]

    def find(self, column: Column, setting: str) -> int:
        if isinstance(column, int):
            shown = 0 < column <= len(self.parts) and column - 1 not in self.hidden
            return self._only([column - 1] if shown else [], column, setting)
        for same in (str.strip, plain, lambda text: plain(without_unit(text))):
            found = [
                index
                for index, parts in enumerate(self.parts)
                if same(column) in map(same, [" ".join(parts), *parts])
            ]
            if found:
                break
        # A header in another unit may be another quantity, or show that `unit` is out of date.
        found = [each for each in found if unit_in(column) in (None, unit_in(self.names[each]))]
        return self._only(found, column, setting)

    def date_columns(self, form: TableFormat) -> list[int]:
        if form.date_column:
            return [self.find(each, "date_column") for each in _listed(form.date_column)]
        named = self._matching(_DATE)
        dated = [each for each in named if any(map(is_date, self.sample(each)))]
        if not dated:
            calendar = [self._matching(re.compile(words)) for words in _CALENDAR]
            if calendar[0] and calendar[1]:
                return [each[0] for each in calendar if each]
            dated = named or sorted(set(_dated_columns(self.grid.head[self.skip :])) - self.hidden)
        date = self._only(dated, "the dates", "date_column", quoted=False)
        times = [each for each in range(len(self.parts)) if any(map(is_time, self.sample(each)))]
        times = [each for each in times if each in named or each == date + 1]
        has_time = any(":" in cell for cell in self.sample(date))
        return [date] if has_time else [date, *times[:1]]

    def station_column(self, column: Column | None) -> int | None:
        if column:
            return self.find(column, "station_column")
        found = self._matching(re.compile("station")) or self._matching(_STATION)
        return self._only(found, "the stations", "station_column", quoted=False) if found else None

    def columns_of(self, quantity: Quantity) -> list[int]:
        names = [plain(name) for name in self.names]
        exact = [index for index, name in enumerate(names) if name == plain(quantity.column)]
        return exact or [
            index
            for index, name in enumerate(names)
            if re.search(quantity.words, name)
            and not (_DERIVED.search(name) or self.holds_remarks(index))
        ]

    def holds_remarks(self, column: int) -> bool:
        return bool(_REMARK.match(plain(self.names[column])))

    def holds_numbers(self, column: int) -> bool:
        return any(re.search(r"^\W?\d", cell) for cell in self.sample(column))

    def value_column(self, quantity: Quantity, column: Column | None, setting: str) -> int:
        if column:
            return self.find(column, setting)
        found = self.columns_of(quantity)
        return self._only(found, quantity.section.replace("_", " "), setting, quoted=False)

    def sample(self, column: int) -> list[str]:
        rows = self.grid.head[self.skip : self.skip + 30]
        return [_narrow(row[column]) for row in rows if column < len(row) and row[column]]

    def _matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [
            index
            for index, parts in enumerate(self.parts)
            if any(pattern.fullmatch(plain(part)) for part in parts)
        ]

    def _only(self, found: list[int], wanted: Column, setting: str, quoted: bool = True) -> int:
        if len(found) == 1:
            return found[0]
        what = f"`{wanted}`" if quoted else f"for {wanted}"
        shown = [index for index in found or range(len(self.parts)) if self.parts[index]]
        listing = ", ".join(f"`{self.names[index][:60]}` ({index + 1})" for index in shown[:30])
        kind, count = (InputError, "several columns") if found else (NoSuchColumnError, "no column")
        if self.hidden and not found:
            what += " among those that go with these dates and are not under `ignore`"
        raise kind(
            f"{self.grid.place.name} has {count} {what}. Set `{setting}` to a header or its "
            f"position{f': {listing}' if listing else ', for the file has no header'}."
        )


def find_header(grid: Grid, form: TableFormat) -> Header:
    """The row that names the dates, or else the one above them, with a row of units under it."""
    rows = grid.head
    wanted = [each for each in _listed(form.date_column) if isinstance(each, str)]
    names = re.escape(plain(wanted[0])) if wanted else f"{_DATE.pattern}|{_CALENDAR[0]}"
    top = None
    for index, row in enumerate(rows):
        if top is not None and _holds_data(row):
            break
        named = any(re.fullmatch(names, plain(cell)) for cell in row)
        # A title such as `Date: 2024-03-01` names the dates too.
        if named and sum(map(bool, row)) > 1 and not _is_title(row):
            top = index
    if top is None:
        top = _row_above_dates(grid)
    if top < 0:
        return Header(grid, 0, [[] for _ in rows[0]])
    skip = top + 1
    while skip < min(len(rows), top + 3) and _continues_header(rows[skip], rows[top]):
        skip += 1
    parts: list[list[str]] = []
    for column, name in enumerate(rows[top]):
        below = [row[column] for row in rows[top + 1 : skip] if column < len(row) and row[column]]
        if not name and below and parts and len(parts[-1]) > 1:  # A merged cell spans columns.
            name = parts[-1][0]
        parts.append([each for each in (name, *below) if each])
    header = Header(grid, skip, parts)
    return header.without(
        {
            column
            for column, name in enumerate(header.names)
            if form.ignores(name, without_unit(name), *parts[column][:1])
        }
    )


def _row_above_dates(grid: Grid) -> int:
    """-1 if the dates begin in the first row."""
    columns = _dated_columns(grid.head)
    if not columns:
        raise NoSuchColumnError(
            f"{grid.place.name} has no column of dates in its first {HEAD_ROWS} rows. Set "
            "`date_column` to the dates' header, or `separator` if the cells were not told apart. "
            "If the file is corrupt, export it again."
        )
    first = next(
        index
        for index, row in enumerate(grid.head)
        if sum(map(bool, row)) > 1 and row[columns[0] :] and is_date(_narrow(row[columns[0]]))
    )
    above = [index for index in range(first) if sum(map(bool, grid.head[index])) > 1]
    return next((index for index in above[::-1] if not _is_units(grid.head[index])), -1)


def _dated_columns(rows: list[list[str]]) -> list[int]:
    rows = [row for row in rows if sum(map(bool, row)) > 1]
    counts = Counter(
        column for row in rows for column, cell in enumerate(row) if is_date(_narrow(cell))
    )
    return sorted(column for column, count in counts.items() if count >= len(rows) / 2)


def _holds_data(row: list[str]) -> bool:
    return sum(bool(re.match(r"[-+.]?\d", cell)) or is_date(cell) for cell in row) > 1


def _is_title(row: list[str]) -> bool:
    return any(is_date(_narrow(cell)) for cell in row)


def _is_units(row: list[str]) -> bool:
    return any(re.fullmatch("|".join(_UNIT_WORDS.values()), plain(cell)) for cell in row)


def _continues_header(row: list[str], top: list[str]) -> bool:
    if any(re.match(r"[-+.]?\d", cell) or is_date(cell) for cell in row):
        return False
    under_merged = any(cell and not name for cell, name in zip(row, top, strict=False))
    return _is_units(row) or any(map(unit_in, row[1:])) or (under_merged and not row[0])


def _narrow(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _listed(columns: Column | list[Column] | None) -> list[Column]:
    return columns if isinstance(columns, list) else [columns] if columns else []
