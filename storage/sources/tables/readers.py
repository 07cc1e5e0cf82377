"""Choose the reader for a file: by its first bytes for its sheets, and by `layout` for its cells.

A new kind of file is a `Sheet`. A new layout is a function in `_LAYOUTS`, which finds the dates
and the values, and hands them to `read_channels`. All that follows is the same for every one.
"""

from collections.abc import Callable
from typing import Any

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import TableFormat, TableSource
from slopecast.storage.sources.files import SourceFile

from .channels import Channel
from .columns import read_columns
from .ncdc import read_ncdc
from .sheets import ParquetSheet, Sheet, workbook_sheets
from .text import TextSheet

# Each takes a file's sheets, the source's settings and the file's name.
_LAYOUTS: dict[str, Callable[[list[Sheet], Any, str], list[Channel]]] = {
    "long": read_columns,
    "wide": read_columns,
    "ncdc": read_ncdc,
}


def read_file(file: SourceFile, source: TableSource) -> list[Channel]:
    """The channels that the source asks for. A file that is in doubt raises an `InputError`."""
    if source.layout == "ncdc" and source.quantity.ncdc_sheet:
        # In those workbooks, a driver is a plain table on a sheet of its own.
        sheet = source.sheet or source.quantity.ncdc_sheet
        source = source.model_copy(update={"layout": "long", "sheet": sheet})
    return _LAYOUTS[source.layout](open_sheets(file, source), source, file.name)


def open_sheets(file: SourceFile, form: TableFormat) -> list[Sheet]:
    """The kind of file is told by its first bytes, since names and URLs often mislead."""
    if not file.content[:4096].strip(b" \t\r\n\xef\xbb\xbf\xfe\xff"):
        raise InputError(f"{file.name} is empty. Copy or export it again.")
    if file.content.startswith(b"PAR1"):
        return [ParquetSheet(file)]
    if file.content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return list(workbook_sheets(file, form.sheet))
    return [TextSheet(file, form)]
