"""A sheet is a rectangle of cells: a workbook has several, and a text or Parquet file has one."""

import io
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, CellError

from slopecast.storage.errors import InputError
from slopecast.storage.sources.files import SourceFile

MAX_ROWS = 25_000_000
MAX_WORKBOOK_BYTES = 500_000_000  # Unpacked.
MAX_SHEET_CELLS = 30_000_000
HEAD_ROWS = 200

# What Arrow, calamine and zipfile raise when they are given damaged bytes.
_DAMAGE = (
    *(pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeDecodeError, CalamineError),
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
)


@dataclass(frozen=True)
class Place:
    """A file or a workbook's sheet, which names its cells as its user sees them."""

    name: str
    row_word: str | None  # None in a workbook, whose columns have letters.

    def address(self, row: int, column: int) -> str:
        """A cell's name, from its row counted from 1 and its column counted from 0."""
        if self.row_word:
            return f"{self.name}, {self.row_word} {row}, column {column + 1}"
        letters, column = "", column + 1
        while column:
            column, letter = divmod(column - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{self.name}, row {row}, cell {letters}{row}"


@dataclass
class Body:
    """The cells under a header, by column position and row number. A blank cell is NaN."""

    place: Place
    cells: pd.DataFrame
    separator: str | None = None  # A text file's, which hints at its decimal mark.
    overlong: list[int] = field(default_factory=list)  # Rows with more cells than the header.


class Sheet(ABC):
    """Its first rows, as text, in which to find the header; and the rest on demand."""

    place: Place
    head: list[list[str]]
    title: str | None = None  # Its name in a workbook.

    @abstractmethod
    def body(self, columns: list[int], skip: int, width: int) -> Body:
        """These columns of the rows after the first `skip`, under a header of `width` cells."""


def cell_text(cell: Any) -> str:
    """A cell of any type as trimmed text, with a whole number written without its point."""
    cell = _cell_value(cell)
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _cell_value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, bool) else cell


def check_row_limit(name: str, count: int) -> None:
    """Refuse the named file if `count` rows or readings are too many to hold."""
    if count > MAX_ROWS:
        raise InputError(
            f"{name} goes past the limit of {MAX_ROWS:,} rows or readings. Thin the readings "
            "out, or give each group of stations a site of its own."
        )


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn a library's complaint about the named file's bytes into a refusal. A bug passes."""
    try:
        yield
    except BaseException as error:
        # A panic in calamine's Rust has no class that can be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{name} is truncated, corrupt or locked by a password ({str(error)[:120].strip()}). "
            "Copy or export it again."
        ) from None


class ParquetSheet(Sheet):
    """Its column names stand in the first row."""

    def __init__(self, file: SourceFile) -> None:
        self.place = Place(file.name, "row")
        with refusing_damage(file.name):
            self._file = pyarrow.parquet.ParquetFile(
                pa.BufferReader(file.content), page_checksum_verification=True
            )
            check_row_limit(file.name, self._file.metadata.num_rows)
            first = pa.Table.from_batches(
                islice(self._file.iter_batches(50), 1), self._file.schema_arrow
            )
            rows = _frame(first).astype(object).map(cell_text, na_action="ignore").fillna("")
        self.head = [first.column_names, *rows.to_numpy().tolist()]

    def body(self, columns: list[int], skip: int, width: int) -> Body:
        with refusing_damage(self.place.name):
            cells = _frame(self._file.read([self.head[0][column] for column in columns]))
        numbers = pd.RangeIndex(1, len(cells) + 1)
        return Body(self.place, cells.set_axis(columns, axis=1).set_axis(numbers))


def _frame(table: pa.Table) -> pd.DataFrame:
    """Without what pandas noted in the file, so that an index is a column like any other."""
    return table.replace_schema_metadata().to_pandas(date_as_object=False)


class WorkbookSheet(Sheet):
    """Its cells keep their types: text, numbers and dates."""

    def __init__(self, file_name: str, title: str, rows: list[list[Any]]) -> None:
        self.place, self.title, self._rows = Place(f"{file_name}, sheet {title}", None), title, rows
        self.head = [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]]

    def body(self, columns: list[int], skip: int, width: int) -> Body:
        rows = [[_cell_value(row[column]) for column in columns] for row in self._rows[skip:]]
        cells = pd.DataFrame(rows, range(skip + 1, skip + 1 + len(rows)), columns, dtype=object)
        return Body(self.place, cells.mask(cells == ""))


def workbook_sheets(file: SourceFile, pattern: str | None) -> Iterator[Sheet]:
    """The sheet that `pattern` names, or else those that it matches; all of them without one."""
    with refusing_damage(file.name):
        if file.content.startswith(b"PK"):
            _check_xlsx_size(file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        titles = [title for title in book.sheet_names if title == pattern] or [
            title
            for title in book.sheet_names
            if fnmatch(title.strip().lower(), (pattern or "*").lower())
        ]
        if not titles:
            raise InputError(
                f"{file.name} has no sheet `{pattern}`. Set `sheet` to one of "
                f"{', '.join(book.sheet_names)}."
            )
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            # An error such as #DIV/0! must not pass for a blank, which may mean a dry day.
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            yield WorkbookSheet(file.name, title, rows)


def _check_xlsx_size(file: SourceFile) -> None:
    """A sheet is held whole, out to its farthest cell, so a small file can fill the memory."""
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES or any(
            _cell_count(sheet) > MAX_SHEET_CELLS for sheet in sheets
        ):
            raise InputError(
                f"{file.name} goes past the limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB unpacked, or "
                f"of {MAX_SHEET_CELLS:,} cells out to a sheet's farthest. Save the table as CSV."
            )


def _cell_count(sheet_xml: bytes) -> int:
    columns, last_row = set(), b"0"
    for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', sheet_xml):
        columns.add(cell[1])
        last_row = cell[2]
    widths = (
        sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
        for letters in columns
    )
    return max(widths, default=0) * int(last_row)
