"""Prefect artifacts, made from values that Prefect cannot take as they are."""

import base64
import hashlib
import json
import re

import pandas as pd
from prefect.artifacts import create_image_artifact, create_markdown_artifact, create_table_artifact

_LONGEST_TABLE = 2000


def slug(text: str) -> str:
    """Lowercase letters, digits and dashes, as Prefect's keys need. Names stay distinct."""
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if plain == text:
        return plain
    return f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


def escape(text: object) -> str:
    """Keep a user's text from acting as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&|~#!@]|(?<=\w):(?=/)", lambda m: f"&#{ord(m[0])};", _line(text))


def markdown_table(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(escape, row))} |" for row in rows)


def markdown_artifact(key: str, markdown: str, description: str) -> None:
    create_markdown_artifact(markdown, slug(key), escape(description))


def table_artifact(key: str, table: pd.DataFrame, description: str) -> None:
    if len(table) > _LONGEST_TABLE:
        description += f" (the first {_LONGEST_TABLE} of {len(table)} rows)"
    shown = table.head(_LONGEST_TABLE)
    dates = {name: shown[name].dt.strftime("%Y-%m-%d") for name in shown.select_dtypes("datetime")}
    rows = json.loads(shown.assign(**dates).to_json(orient="records", double_precision=3))
    create_table_artifact(rows, slug(key), escape(description))


def image_artifact(key: str, png: bytes, description: str) -> None:
    address = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    create_image_artifact(address, slug(key), escape(description))


def _line(text: object) -> str:
    return " ".join(str(text).split())
