"""Markdown in which users' text stays text."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import quote

import pandas as pd


@dataclass(frozen=True)
class Link:
    """A link that can be clicked, in a table's cell or as text."""

    text: str
    address: str

    def __str__(self) -> str:
        link = f"[{escape(self.text)}]({quote(self.address, safe=':/%?=&#[]')})"
        # A browser follows no link from a served page to a disk or a bucket, so it is spelt out.
        return link if self.address.startswith("http") else f"{link}: {escape(self.address)}"


def escape(text: object) -> str:
    """Keep a user's text from acting as Markdown or HTML."""
    line = " ".join(str(text).split())
    return re.sub(r"[\\`*_\[\]<>&|~#!@]|(?<=\w):(?=/)", lambda mark: f"&#{ord(mark[0])};", line)


def markdown_table(table: pd.DataFrame) -> str:
    """A table with every cell escaped, unless it is a `Link`."""
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").itertuples(index=False)]
    cells = [
        [str(cell) if isinstance(cell, Link) else escape(cell) for cell in row] for row in rows
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def picture(data: bytes, media_type: str, description: str) -> str:
    """An embedded picture, so that the UI loads nothing. An image artifact would print its data."""
    return f"![{escape(description)}](data:{media_type};base64,{base64.b64encode(data).decode()})"
