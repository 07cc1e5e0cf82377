"""A file as grids of cells: one for a text or Parquet file, and one for each sheet."""

import csv
import io
import math
import re
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import islice, zip_longest
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineWorkbook, CellError

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import TableFormat
from slopecast.storage.sources.files import SourceFile

MAX_ROWS = 25_000_000
MAX_WORKBOOK_BYTES = 500_000_000  # Unpacked.
MAX_SHEET_CELLS = 30_000_000
HEAD_ROWS = 200

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
_SEPARATORS = "\t;|,"
_BATCH_ROWS = 500
_ODD_QUOTES = re.compile(rb'(?m)^[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"[^"\n]*+$')
_LONGEST_CELL_LINES = 20
# Ends each cell of a last line that the file breaks off in or before, so that none is read.
CUT = "\u2702"


@dataclass
class Body:
    """Chosen columns by position, indexed by row number. A blank cell is NaN."""

    cells: pd.DataFrame
    overlong: list[int] = field(default_factory=list)  # Rows with more cells than the header.


@dataclass(frozen=True)
class Place:
    """A file or a sheet, which names its cells as its user sees them."""

    name: str
    row_word: str | None  # None for a sheet.

    def address(self, row: int, column: int) -> str:
        if self.row_word:
            return f"{self.name}, {self.row_word} {row}, column {column + 1}"
        letters, column = "", column + 1
        while column:
            column, letter = divmod(column - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{self.name}, row {row}, cell {letters}{row}"


class Grid(ABC):
    place: Place
    head: list[list[str]]  # The first rows, as text.
    sheet: str | None = None
    separator: str | None = None

    @abstractmethod
    def body(self, columns: list[int], skip: int, width: int) -> Body:
        """The rows after the first `skip`, of a table that is `width` cells wide."""


def open_grids(file: SourceFile, form: TableFormat) -> list[Grid]:
    """The kind of file is told by its first bytes, since names and URLs often mislead."""
    if not file.content[:4096].strip():
        raise InputError(f"{file.name} is empty. Copy or export it again.")
    if file.content.startswith(b"PAR1"):
        return [_Parquet(file)]
    if file.content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return list(_sheets(file, form.sheet))
    return [_Text(file, form)]


def cell_text(cell: Any) -> str:
    cell = _as_value(cell)
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _as_value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, bool) else cell


def check_rows(name: str, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"{name} goes past the limit of {MAX_ROWS:,} rows or readings. Thin the readings "
            "out, or give each group of stations a site of its own."
        )


@contextmanager
def _intact(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, TypeError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the workbook reader is no `Exception`.
        raise InputError(
            f"{name} is truncated, corrupt or locked by a password ({str(error)[:120].strip()}). "
            "Copy or export it again."
        ) from None


class _Text(Grid):
    separator: str

    def __init__(self, file: SourceFile, form: TableFormat) -> None:
        self.place, self._content = Place(file.name, "line"), file.content
        check_rows(file.name, file.content.count(b"\n"))
        encoding = form.encoding or self._detected_encoding()
        with _intact(file.name):
            if encoding.replace("-", "_") not in ("ascii", "utf_8"):
                self._content = self._content.decode(encoding).encode()
            if b"\n" not in self._content:
                self._content = self._content.replace(b"\r", b"\n")
            lines = list(islice(self._lines(), HEAD_ROWS))
            self.separator = form.separator or max(_SEPARATORS, key=lambda s: _regular(lines, s))
            self._content = _without_stray_quotes(self._content, self.separator.encode())
            rows = islice(self._reader(strict=False), HEAD_ROWS)
            self.head = [[cell.strip() for cell in row] for row in rows]

    def _detected_encoding(self) -> str:
        matches = charset_normalizer.from_bytes(
            self._content, threshold=math.inf, cp_isolation=_ENCODINGS
        )
        # Text that is valid UTF-8 is so by design, however odd its words look.
        match = next((each for each in matches if each.encoding == "utf_8"), matches.best())
        if match is None:
            raise InputError(
                f"{self.place.name} is corrupt, or is no text, workbook or Parquet file. "
                "Export it again; if it is text, set `encoding`."
            )
        return match.encoding

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8-sig", newline="")

    def _reader(self, strict: bool) -> Any:
        return csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=True, strict=strict
        )

    def body(self, columns: list[int], skip: int, width: int) -> Body:
        with _intact(self.place.name):
            if self.separator != " ":
                with suppress(pa.ArrowInvalid):
                    return self._regular_body(columns, skip, width)
            return self._ragged_body(columns, skip, width)

    def _regular_body(self, columns: list[int], skip: int, width: int) -> Body:
        """Fast, where each line is one row of the header's width."""
        names = [str(column) for column in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(self._content),
            pyarrow.csv.ReadOptions(skip_rows=skip, column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[column] for column in columns],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        lines = self._content.count(b"\n") + (not self._content.endswith(b"\n"))
        if skip + len(table) != lines or b' "' in self._content:
            raise pa.ArrowInvalid("Quoted cells need the careful reader")
        cells = table.to_pandas().set_axis(columns, axis=1)
        return Body(cells.set_axis(pd.RangeIndex(skip + 1, lines + 1)))

    def _ragged_body(self, columns: list[int], skip: int, width: int) -> Body:
        reader = self._reader(strict=False)
        list(islice(reader, skip))
        rows = ((reader.line_num, row) for row in reader)
        chunks: dict[int, list[pa.Array]] = {column: [] for column in columns}
        numbers, body, counts = [], Body(pd.DataFrame()), (width, width)
        while batch := list(islice(rows, _BATCH_ROWS)):
            for number, row in batch:
                counts = counts[1] or counts[0], len(row)
                if len(row) < width:
                    row += [""] * width
                elif len(row) > width and "".join(row[width:]).strip():
                    body.overlong.append(number)
            numbers.append(pa.array([number for number, _ in batch]))
            for column, chunk in chunks.items():
                chunk.append(pa.array([row[column] or None for _, row in batch], pa.large_string()))
        arrays = [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks.values()]
        cells = pa.table(arrays, names=list(map(str, columns))).to_pandas()
        index = pa.chunked_array(numbers, pa.int64()).to_numpy()
        body.cells = cells.set_axis(columns, axis=1).set_axis(index)
        if counts[1] < min(counts[0], width) and self._content[-1:] not in b"\r\n":
            cut = [column for column in columns if column >= counts[1] - 1]
            body.cells.loc[index[-1], cut] = body.cells.loc[index[-1], cut].fillna("") + CUT
        return body


def _without_stray_quotes(content: bytes, separator: bytes) -> bytes:
    """A quotation mark that is not closed would draw the rows after it into one cell."""
    lines = list(_ODD_QUOTES.finditer(content)) if b'"' in content else []
    parts, position, closing = [], 0, None
    for line, following in zip_longest(lines, lines[1:]):
        if line is closing:
            continue
        if following and _closes_cell(content[line.end() : following.end()], separator):
            closing = following
            continue
        before, _, after = line[0].rpartition(b'"')
        is_cut = line.end() == len(content) and separator not in after and before[-1:] == separator
        parts += [content[position : line.start()], before, after, CUT.encode() * is_cut]
        position = line.end()
    return b"".join([*parts, content[position:]]) if parts else content


def _closes_cell(following_lines: bytes, separator: bytes) -> bool:
    """Whether these lines are the rest of a quoted cell, and hold no row of their own."""
    inside, _, after = following_lines.replace(b'""', b"").partition(b'"')
    lines = inside.splitlines()
    return (
        len(lines) <= _LONGEST_CELL_LINES
        and after[:1] in (b"", b"\r", separator)
        and not any(
            separator in line and re.search(rb"\d[-/.]\d+[-/.]\d|\d{5}", line) for line in lines
        )
    )


def _regular(lines: list[str], separator: str) -> int:
    """How many lines a separator splits into the same number of cells."""
    rows = (next(csv.reader([line], delimiter=separator), []) for line in lines)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


class _Parquet(Grid):
    def __init__(self, file: SourceFile) -> None:
        self.place = Place(file.name, "row")
        with _intact(file.name):
            self._file = pyarrow.parquet.ParquetFile(
                pa.BufferReader(file.content), page_checksum_verification=True
            )
            check_rows(file.name, self._file.metadata.num_rows)
            first = [
                row for each in islice(self._file.iter_batches(50), 1) for row in each.to_pylist()
            ]
        self.head = [self._file.schema_arrow.names]
        self.head += [["" if v is None else cell_text(v) for v in row.values()] for row in first]

    def body(self, columns: list[int], skip: int, width: int) -> Body:
        with _intact(self.place.name):
            table = self._file.read([self.head[0][column] for column in columns])
            cells = table.to_pandas(ignore_metadata=True, date_as_object=False)
        return Body(cells.set_axis(columns, axis=1).set_axis(pd.RangeIndex(1, len(cells) + 1)))


class _Sheet(Grid):
    def __init__(self, file_name: str, sheet: str, rows: list[list[Any]]) -> None:
        self.place, self.sheet, self._rows = Place(f"{file_name}, sheet {sheet}", None), sheet, rows
        self.head = [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]]

    def body(self, columns: list[int], skip: int, width: int) -> Body:
        rows = [[_as_value(row[column]) for column in columns] for row in self._rows[skip:]]
        cells = pd.DataFrame(rows, range(skip + 1, skip + 1 + len(rows)), columns, dtype=object)
        return Body(cells.mask(cells == ""))


def _sheets(file: SourceFile, pattern: str | None) -> Iterator[Grid]:
    with _intact(file.name):
        _check_workbook_size(file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        names = book.sheet_names
        if pattern in names:
            names = [pattern]
        elif pattern:
            names = [name for name in names if fnmatch(name.strip().lower(), pattern.lower())]
        if not names:
            known = ", ".join(book.sheet_names)
            raise InputError(
                f"{file.name} has no sheet `{pattern}`. Set `sheet` to one of {known}."
            )
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            # An error such as #DIV/0! must not pass for a blank, which may mean a dry day.
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            yield _Sheet(file.name, name, rows)


def _check_workbook_size(file: SourceFile) -> None:
    """A sheet is held whole, out to its farthest cell, so a small file can fill the memory."""
    if not file.content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        too_large = sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES
        for name in archive.namelist():
            if not too_large and "worksheets/" in name:
                too_large = _extent(archive.read(name)) > MAX_SHEET_CELLS
    if too_large:
        raise InputError(
            f"{file.name} goes past the limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB unpacked, or of "
            f"{MAX_SHEET_CELLS:,} cells out to a sheet's farthest. Save the table as CSV."
        )


def _extent(sheet_xml: bytes) -> int:
    letters, row = set(), b"0"
    for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', sheet_xml):
        letters.add(cell[1])
        row = cell[2]
    widths = (sum((code - 64) * 26**i for i, code in enumerate(each[::-1])) for each in letters)
    return max(widths, default=0) * int(row)
