"""Prefect artifacts, made from values that Prefect cannot take as they are."""

import base64
import hashlib
import json
import re

import pandas as pd
from prefect.artifacts import create_image_artifact, create_markdown_artifact, create_table_artifact

from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Store

_LONGEST_TABLE = 2000


def run_title(site: Site, store: Store) -> str:
    """The site's name, and whether its data is synthetic or the run a replay."""
    synthetic = " (synthetic data)" if site.synthetic else ""
    return f"{site.name}{synthetic}{f', replayed as of {store.as_of}' if store.as_of else ''}"


def artifact_key(site: Site, store: Store, subject: str) -> str:
    """A replay has keys of its own, so it never replaces what a real run shows."""
    return f"{site.name}-{'replay-' if store.as_of else ''}{subject}"


def slug(text: str) -> str:
    """Lowercase letters, digits and dashes, as Prefect's keys need. Names stay distinct."""
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if plain == text:
        return plain
    return f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


def escape(text: object) -> str:
    """Keep a user's text from acting as Markdown or HTML."""
    line = " ".join(str(text).split())
    return re.sub(r"[\\`*_\[\]<>&|~#!@]|(?<=\w):(?=/)", lambda mark: f"&#{ord(mark[0])};", line)


def markdown_table(table: pd.DataFrame) -> str:
    """A table in Markdown, with every cell escaped."""
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(escape, row))} |" for row in rows)


def markdown_artifact(key: str, markdown: str, description: str) -> None:
    """Show Markdown on the run's page. The caller escapes any user's text in it."""
    create_markdown_artifact(markdown, slug(key), escape(description))


def table_artifact(key: str, table: pd.DataFrame, description: str) -> None:
    """Show a table on the run's page, or its first rows if it is long."""
    if len(table) > _LONGEST_TABLE:
        description += f" (the first {_LONGEST_TABLE} of {len(table)} rows)"
    shown = table.head(_LONGEST_TABLE)
    dates = {name: shown[name].dt.strftime("%Y-%m-%d") for name in shown.select_dtypes("datetime")}
    rows = json.loads(shown.assign(**dates).to_json(orient="records", double_precision=3))
    create_table_artifact(rows, slug(key), escape(description))


def image_artifact(key: str, png: bytes, description: str) -> None:
    """Show a picture on the run's page. It is embedded, so the UI loads nothing."""
    address = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    create_image_artifact(address, slug(key), escape(description))
