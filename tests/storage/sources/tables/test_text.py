"""Text is split as the standard library would split it, whatever the rows' widths."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from slopecast.storage.site.tables import TableFormat
from slopecast.storage.sources.files import SourceFile
from slopecast.storage.sources.tables.text import TextSheet

CELLS = st.sampled_from(["", "a", "1.5", "2,5", 'say "b"', "two\nlines", "ä;|"])


@given(
    st.lists(st.lists(CELLS, max_size=5), max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_of_any_width_keep_their_cells_and_their_line_numbers(rows, separator, end, quoting):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    for row in [["x", "y", "z"], *rows, ["last"]]:
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    file = SourceFile.of("a.csv", text.getvalue().encode())
    body = TextSheet(file, TableFormat(path="", separator=separator)).body([0, 2], 1, 3)
    expected = [[cell.replace("\n", " ") for cell in [*row, "", "", ""][0:3:2]] for row in rows]
    assert body.cells.fillna("").to_numpy().tolist() == [*expected, ["last", ""]]
    assert list(body.cells.index) == lines[1:]
    assert body.overlong == [
        line for line, row in zip(lines[1:], rows, strict=False) if any(row[3:])
    ]
