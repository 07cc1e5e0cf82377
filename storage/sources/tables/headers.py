"""Find a table's header among title rows, and its columns by their names."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from slopecast.storage.errors import InputError
from slopecast.storage.site.quantities import DISPLACEMENT, QUANTITIES, Quantity
from slopecast.storage.site.tables import Column, TableFormat

from .dates import is_date, is_time
from .numbers import MISSING_WORDS
from .sheets import HEAD_ROWS, Sheet
from .units import ANY_UNIT, plain, unit_in, without_unit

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
_DATE_WORD = re.compile(r"(\b|_)(dates?|time|datetime|timestamp|datum|fecha)(\b|\d)|日期|时间")


class NoSuchColumnError(InputError):
    """This sheet is not the table that is looked for, though another sheet may be."""


@dataclass(frozen=True)
class Header:
    """The rows that name a sheet's columns. Columns are given by position, counted from 0."""

    sheet: Sheet
    skip: int  # The rows before the data.
    parts: list[list[str]]  # For each column, its texts in the rows of the header.
    # Columns that are ignored, or that belong to other dates. Their `parts` are empty.
    hidden: frozenset[int] = frozenset()

    @cached_property
    def names(self) -> list[str]:
        return [" ".join(parts) for parts in self.parts]

    def without(self, columns: set[int]) -> "Header":
        """This header with these columns hidden."""
        parts = [[] if column in columns else parts for column, parts in enumerate(self.parts)]
        return replace(self, parts=parts, hidden=self.hidden | columns)

    def side_by_side(self) -> list["Header"]:
        """A header for each of the tables that stand side by side, each with dates of its own."""
        dated = [
            column
            for column, name in enumerate(self.names)
            if _DATE_WORD.search(plain(name)) and any(map(is_date, self._sample(column)))
        ]
        numeric = dated[1:] and [
            column
            for column in range(len(self.parts))
            if column not in dated
            and self.may_hold_numbers(column)
            and not self._holds_times(column)
        ]
        if not numeric:
            return [self]
        # Values follow their dates, unless the table begins with values and ends with dates.
        way = -1 if numeric[0] < dated[0] and numeric[-1] < dated[-1] else 1
        ahead, tables = set(numeric), [set[int]()]
        for column in range(len(self.parts))[dated[::way][0] :: way]:
            if column in dated and ahead and not tables[-1].isdisjoint(numeric):
                tables.append(set())
            tables[-1].add(column)
            ahead.discard(column)
        return [self.without(set.union(*tables) - table) for table in tables]

    def find(self, wanted: Column, setting: str) -> int:
        """The column that a `setting` gives by its header, or by its position counted from 1."""
        if isinstance(wanted, int):
            shown = 0 < wanted <= len(self.parts) and wanted - 1 not in self.hidden
            return self._only([wanted - 1] if shown else [], f"`{wanted}`", setting)
        for spelling in (str.strip, plain, lambda text: plain(without_unit(text))):
            if found := [
                column
                for column, parts in enumerate(self.parts)
                if spelling(wanted) in map(spelling, [self.names[column], *parts])
            ]:
                break
        # A header in another unit may be another quantity, or show that `unit` is out of date.
        found = [
            column for column in found if unit_in(wanted) in (None, unit_in(self.names[column]))
        ]
        return self._only(found, f"`{wanted}`", setting)

    def date_columns(self, form: TableFormat) -> list[int]:
        """The columns that together give a row's time: date and time, or year, month and day."""
        if form.date_column:
            return [self.find(wanted, "date_column") for wanted in _listed(form.date_column)]
        named = self._matching(_DATE)
        dated = [column for column in named if any(map(is_date, self._sample(column)))]
        if not dated:
            calendar = [self._matching(re.compile(words)) for words in _CALENDAR]
            if calendar[0] and calendar[1]:
                return [columns[0] for columns in calendar if columns]
            dated = named or sorted(set(_dated_columns(self.sheet.head[self.skip :])) - self.hidden)
        date = self._only(dated, "for the dates", "date_column")
        times = [column for column in sorted({*named, date + 1}) if self._holds_times(column)]
        return [date] if any(":" in cell for cell in self._sample(date)) else [date, *times[:1]]

    def station_column(self, wanted: Column | None) -> int | None:
        """The column that names each row's station, if there is one."""
        if wanted:
            return self.find(wanted, "station_column")
        found = self._matching(re.compile("station")) or self._matching(_STATION)
        return self._only(found, "for the stations", "station_column") if found else None

    def value_column(self, quantity: Quantity, wanted: Column | None, setting: str) -> int:
        """The column that is `wanted`, or else the only one whose header names the quantity."""
        if wanted:
            return self.find(wanted, setting)
        what = f"for {quantity.section.replace('_', ' ')}"
        return self._only(self.columns_of(quantity), what, setting)

    def columns_of(self, quantity: Quantity) -> list[int]:
        """The columns whose headers name the quantity itself, rather than its rate or its error."""
        names = dict(enumerate(map(plain, self.names)))
        return [column for column, name in names.items() if name == plain(quantity.column)] or [
            column
            for column, name in names.items()
            if re.search(quantity.words, name)
            and not (_DERIVED.search(name) or _REMARK.match(name))
        ]

    def possible_stations(self, taken: list[int]) -> list[int]:
        """The named columns that are not `taken`, and hold neither a driver nor remarks."""
        drivers = (quantity for quantity in QUANTITIES.values() if quantity.column != DISPLACEMENT)
        others = set(taken).union(*map(self.columns_of, drivers))
        return [
            column
            for column, name in enumerate(self.names)
            if name and column not in others and not _REMARK.match(plain(name))
        ]

    def may_hold_numbers(self, column: int) -> bool:
        """Judged by the first rows, in which a station that starts late has no value."""
        if cells := [cell for cell in self._sample(column) if cell.lower() not in MISSING_WORDS]:
            return any(re.match(r"\W?\d", cell) for cell in cells)
        return bool(self.parts[column]) and not _REMARK.match(plain(self.names[column]))

    def _holds_times(self, column: int) -> bool:
        return any(map(is_time, self._sample(column)))

    def _sample(self, column: int) -> list[str]:
        rows = self.sheet.head[self.skip : self.skip + 30]
        return [_narrow(row[column]) for row in rows if column < len(row) and row[column]]

    def _matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [
            index
            for index, parts in enumerate(self.parts)
            if any(pattern.fullmatch(plain(part)) for part in parts)
        ]

    def _only(self, found: list[int], what: str, setting: str) -> int:
        if len(found) == 1:
            return found[0]
        shown = [index for index in found or range(len(self.parts)) if self.parts[index]]
        listing = ", ".join(f"`{self.names[index][:60]}` ({index + 1})" for index in shown[:30])
        kind, count = (InputError, "several columns") if found else (NoSuchColumnError, "no column")
        if self.hidden and not found:
            what += " among those that go with these dates and are not under `ignore`"
        raise kind(
            f"{self.sheet.place.name} has {count} {what}. Set `{setting}` to a header or its "
            f"position{f': {listing}' if listing else ', for the file has no header'}."
        )


def find_header(sheet: Sheet, form: TableFormat) -> Header:
    """The row that names the dates, or else the one above them, with a row of units under it."""
    rows = sheet.head
    wanted = [name for name in _listed(form.date_column) if isinstance(name, str)]
    names = re.escape(plain(wanted[0])) if wanted else f"{_DATE.pattern}|{_CALENDAR[0]}"
    top = None
    for index, row in enumerate(rows):
        if top is not None and _holds_data(row):
            break
        named = any(re.fullmatch(names, plain(cell)) for cell in row)
        # A title such as `Date: 2024-03-01` names the dates too.
        if named and sum(map(bool, row)) > 1 and not any(is_date(_narrow(cell)) for cell in row):
            top = index
    top = _row_above_dates(sheet) if top is None else top
    if top < 0:
        return Header(sheet, 0, [[] for _ in rows[0]])
    skip = top + 1
    while skip < min(len(rows), top + 3) and _continues_header(rows[skip], rows[top]):
        skip += 1
    parts: list[list[str]] = []
    for column, name in enumerate(rows[top]):
        below = [row[column] for row in rows[top + 1 : skip] if column < len(row) and row[column]]
        if not name and below and parts and len(parts[-1]) > 1:  # A merged cell spans columns.
            name = parts[-1][0]
        parts.append([text for text in (name, *below) if text])
    header = Header(sheet, skip, parts)
    return header.without(
        {
            column
            for column, name in enumerate(header.names)
            if form.ignores(name, without_unit(name), *parts[column][:1])
        }
    )


def _row_above_dates(sheet: Sheet) -> int:
    """-1 if the dates begin in the first row."""
    columns = _dated_columns(sheet.head)
    if not columns:
        raise NoSuchColumnError(
            f"{sheet.place.name} has no column of dates in its first {HEAD_ROWS} rows. Set "
            "`date_column` to the dates' header, or `separator` if the cells were not told apart. "
            "If the file is corrupt, export it again."
        )
    first = next(
        index
        for index, row in enumerate(sheet.head)
        if sum(map(bool, row)) > 1 and row[columns[0] :] and is_date(_narrow(row[columns[0]]))
    )
    above = [index for index in range(first) if sum(map(bool, sheet.head[index])) > 1]
    return next((index for index in above[::-1] if not _is_units(sheet.head[index])), -1)


def _dated_columns(rows: list[list[str]]) -> list[int]:
    rows = [row for row in rows if sum(map(bool, row)) > 1]
    counts = Counter(
        column for row in rows for column, cell in enumerate(row) if is_date(_narrow(cell))
    )
    return sorted(column for column, count in counts.items() if count >= len(rows) / 2)


def _holds_data(row: list[str]) -> bool:
    return sum(bool(re.match(r"[-+.]?\d", cell)) or is_date(cell) for cell in row) > 1


def _is_units(row: list[str]) -> bool:
    return any(re.fullmatch(ANY_UNIT, plain(cell)) for cell in row)


def _continues_header(row: list[str], top: list[str]) -> bool:
    if any(re.match(r"[-+.]?\d", cell) or is_date(cell) for cell in row):
        return False
    under_merged = any(cell and not name for cell, name in zip(row, top, strict=False))
    return _is_units(row) or any(map(unit_in, row[1:])) or (under_merged and not row[0])


def _narrow(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _listed(columns: Column | list[Column] | None) -> list[Column]:
    return columns if isinstance(columns, list) else [columns] if columns else []
