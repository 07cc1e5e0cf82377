"""A text file as a sheet. Arrow splits every row, after slips that would cost others are mended."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from statistics import mode

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import webencodings

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import TableFormat
from slopecast.storage.sources.files import SourceFile

from .sheets import HEAD_ROWS, Body, Place, Sheet, check_row_limit, refusing_damage

# Ends each cell of a last line that the file breaks off in or before, so that none is read.
CUT = "\u2702"

_SEPARATORS = "\t;|,"
_LONGEST_LINE_BYTES = 2**20  # Arrow's own limit.
# A run of cells, up to the first whose opening quotation mark is not closed in its line.
_SOUND_CELLS = (
    rb'(?:\xef\xbb\xbf)?+(?:(?:"[^"\n]*+(?:""[^"\n]*+)*+"|(?!"))[^SEP\n]*+(?:[SEP\n]|\Z))*+'
)
# A quoted cell that runs over several lines, of which none looks like a row.
_TALL_CELL = (
    rb'"(?:[^"\n]|"")*+(?:\n(?!(?=[^"\n]*SEP)[^"\n]*(?:\d[-/.]\d+[-/.]\d|\d{5}))(?:[^"\n]|"")*+)'
    rb'{1,20}"(?![^SEP\r\n])'
)


class EncodingError(InputError):
    """A text file does not decode as the site file says."""


def likely_encoding(content: bytes) -> str:
    """A guess to offer the user. Chinese has runs of high bytes, and Western text lone ones."""
    if b"\0" in content[:100]:
        return "utf-16-be" if content.startswith(b"\0") else "utf-16-le"
    return "gb18030" if re.search(rb"[\x80-\xff]{4}", content) else "cp1252"


class TextSheet(Sheet):
    """Its rows are numbered by the line on which they begin."""

    def __init__(self, file: SourceFile, form: TableFormat) -> None:
        self.place = Place(file.name, "line")
        check_row_limit(file.name, file.content.count(b"\n"))
        content = _as_utf8(file, form.encoding or "utf-8")
        content = content if b"\n" in content else content.replace(b"\r", b"\n")
        with refusing_damage(file.name):
            self._separator = form.separator or max(
                _SEPARATORS, key=lambda separator: _regular_lines(_head(content), separator)
            )
            content, self._joined_lines = _one_row_per_line(content, self._separator)
            self._content = _with_cut_marked(content, self._separator)
            self.head = _rows(_head(self._content), self._separator)

    def body(self, columns: list[int], skip: int, width: int) -> Body:
        start = sum(map(len, _head(self._content).splitlines(keepends=True)[:skip]))
        # Arrow is quickest with the rows of the width that it is told.
        usual = mode(map(len, self.head[skip:] or self.head))
        content = memoryview(self._content)[start:] or b"\n"
        with refusing_damage(self.place.name):
            parts = list(_split(content, self._separator, usual, columns, width))
        cells = pd.concat(part[columns] for part in parts).sort_index()
        beyond = (
            pd.concat(part.drop(columns=columns).stack() for part in parts).dropna().astype("str")
        )
        last_line = skip + len(cells) + len(self._joined_lines)
        lines = pd.RangeIndex(1, last_line + 1).difference(self._joined_lines)[skip:]
        overlong = list(lines[beyond[beyond.str.strip() != ""].index.unique(0).sort_values()])
        return Body(self.place, cells.set_axis(lines), self._separator, overlong)


def _as_utf8(file: SourceFile, encoding: str) -> bytes:
    """A byte-order mark overrules `encoding`."""
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    with suppress(UnicodeError):
        text, used = webencodings.decode(file.content, codec, "strict")
        if "\0" not in text[:4]:  # UTF-16 without its mark would pass for UTF-8.
            return file.content if used.name == "utf-8" else text.encode()
    raise EncodingError(
        f"{file.name} is not {encoding} text. Save it as UTF-8, or add the line "
        f'`encoding = "{likely_encoding(file.content)}"` to its section of the site file, with its '
        "true encoding. If it is corrupt, export it again."
    )


def _split(
    content: bytes | memoryview,
    separator: str,
    width: int,
    columns: Sequence[int] = (),
    and_from: int = 0,
) -> Iterator[pd.DataFrame]:
    """The rows of `width` cells, and then those of each other width, indexed by their position.

    Each frame has `columns`, blank where its rows are too short, and all from `and_from` on.
    """
    others: list[pyarrow.csv.InvalidRow] = []

    def keep_for_later(row: pyarrow.csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    wanted = [*columns, *range(and_from, width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=keep_for_later
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(map(str, wanted), pa.large_string()),
            include_columns=list(map(str, wanted)),
            include_missing_columns=True,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    positions = pd.RangeIndex(len(table) + len(others)).difference(
        [row.number - 1 for row in others]
    )
    yield table.to_pandas().set_axis(wanted, axis=1).set_axis(positions)
    for other_width in {row.actual_columns for row in others}:
        positions, lines = zip(
            *((row.number - 1, row.text) for row in others if row.actual_columns == other_width),
            strict=True,
        )
        (cells,) = _split("\n".join(lines).encode(), separator, other_width, columns, and_from)
        yield cells.set_axis(list(positions))


def _rows(content: bytes, separator: str) -> list[list[str]]:
    """Every row of a short text, each with as many cells as it has."""
    rows = {
        position: [cell.strip() for cell in row]
        for cells in _split(content, separator, 1)
        for position, row in zip(cells.index, cells.to_numpy(object, na_value=""), strict=True)
    }
    return [rows[position] for position in sorted(rows)]


def _head(content: bytes) -> bytes:
    return b"".join(islice(io.BytesIO(content), HEAD_ROWS))


def _regular_lines(head: bytes, separator: str) -> int:
    """How many lines a separator splits into the same number of cells."""
    _, *wider = _split(_one_row_per_line(head, separator)[0], separator, 1, [0], len(head))
    return max(map(len, wider), default=0)


def _one_row_per_line(content: bytes, separator: str) -> tuple[bytes, list[int]]:
    """Join the lines of a quoted cell, and drop a quotation mark that would swallow other rows.

    Also gives the numbers of the lines that were joined to the one before.
    """
    sound, tall, padding = (
        re.compile(pattern.replace(b"SEP", re.escape(separator.encode())))
        for pattern in (_SOUND_CELLS, _TALL_CELL, rb'(?m)(^|SEP) +(?="|(?<=SEP))')
    )
    if separator == " " or b' "' in content:
        content = padding.sub(rb"\1", content)
    joined: list[int] = []
    parts, start, line = [], 0, 1
    end = content.rfind(b'"') + 1
    while start < end and (run := sound.match(content, start, end)) and run.end() < end:
        line += run[0].count(b"\n")
        cell = tall.match(content, run.end())
        lines = cell[0].splitlines() if cell else [b""]
        parts += [run[0], b" ".join(lines)]
        joined += range(line + 1, line + len(lines))
        line, start = line + len(lines) - 1, cell.end() if cell else run.end() + 1
        if (
            not cell
            and content.find(b"\n", start) < 0
            and content.find(separator.encode(), start) < 0
        ):
            content += CUT.encode()
    return b"".join([*parts, content[start:]]), joined


def _with_cut_marked(content: bytes, separator: str) -> bytes:
    """A last line that has no line end, and fewer cells than those before it, was cut off."""
    if content.endswith((b"\n", b"\r")):
        return content
    tail = [line for line in content[-_LONGEST_LINE_BYTES:].splitlines()[-4:] if line]
    *before, last = map(len, _rows(b"\n".join(tail), separator))
    lacking = min(before[-2:], default=0) - last
    return content + (CUT + (separator + CUT) * lacking).encode() if lacking > 0 else content
