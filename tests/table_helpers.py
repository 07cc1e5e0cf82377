"""Read tables in tests, without Prefect, and write workbooks for them."""

import datetime as dt
import io
import zipfile
from itertools import groupby
from string import ascii_uppercase
from xml.sax.saxutils import escape

from slopecast.storage.site.tables import DRIVER_SOURCES, DisplacementSource
from slopecast.storage.sources.files import SourceFile
from slopecast.storage.sources.tables.read import read_displacement, read_driver
from slopecast.tasks.ingest.suites import run_suite


def files_of(content):
    """From one text or bytes, or from several by name."""
    named = content if isinstance(content, dict) else {"a.csv": content}
    return [
        SourceFile.of(name, each.encode() if isinstance(each, str) else each)
        for name, each in named.items()
    ]


def judged(parsed):
    return parsed.table, run_suite(parsed)[1]


def displacement(content, as_of=None, latest=None, **settings):
    source = DisplacementSource(path="", **settings)
    return judged(read_displacement(files_of(content), source, as_of, latest))


def driver(name, content, as_of=None, clock=None, **settings):
    source = DRIVER_SOURCES[name](path="", **settings)
    return judged(read_driver(files_of(content), source, as_of, clock))


def said(findings, check, severity=None):
    return "\n".join(
        each.message
        for each in findings
        if each.check == check and severity in (None, each.severity)
    )


def workbook(**sheets):
    """An xlsx file. Each sheet is a list of rows, or a dict of cells by address."""
    base = "http://schemas.openxmlformats.org"
    relation = f"{base}/officeDocument/2006/relationships"
    numbers = range(1, len(sheets) + 1)
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types"/>',
        "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{relation}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{relation}"><sheets>'
        + "".join(
            f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>'
            for n, name in zip(numbers, sheets, strict=True)
        )
        + "</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": "<Relationships>"
        + "".join(
            f'<Relationship Id="r{n}" Type="{relation}/worksheet" Target="worksheets/s{n}.xml"/>'
            for n in numbers
        )
        + "</Relationships>",
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        "</styleSheet>",
    }
    for n, rows in zip(numbers, sheets.values(), strict=True):
        cells = rows
        if not isinstance(rows, dict):
            cells = {
                f"{chr(65 + column)}{number}": cell
                for number, row in enumerate(rows, 1)
                for column, cell in enumerate(row)
            }
        filled = [each for each in cells.items() if each[1] not in ("", None)]
        xml = "".join(
            f'<row r="{number}">{"".join(_cell(*each) for each in row)}</row>'
            for number, row in groupby(filled, lambda each: each[0].lstrip(ascii_uppercase))
        )
        parts[f"xl/worksheets/s{n}.xml"] = f"<worksheet><sheetData>{xml}</sheetData></worksheet>"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return buffer.getvalue()


def _cell(address, value):
    if isinstance(value, dt.datetime):
        days = (value - dt.datetime(1899, 12, 30)) / dt.timedelta(days=1)
        return f'<c r="{address}" s="1"><v>{days}</v></c>'
    if isinstance(value, str) and value.startswith("#DIV"):
        return f'<c r="{address}" t="e"><v>{value}</v></c>'
    if isinstance(value, str):
        return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f'<c r="{address}"><v>{value}</v></c>'
