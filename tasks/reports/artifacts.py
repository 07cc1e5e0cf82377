"""Prefect artifacts, made from values that Prefect cannot take as they are."""

import hashlib
import json
import re

import pandas as pd
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactUpdate
from prefect.client.schemas.filters import (
    ArtifactFilter,
    ArtifactFilterFlowRunId,
    ArtifactFilterKey,
)
from prefect.runtime import flow_run

from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Store

from .markdown import escape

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


def markdown_artifact(key: str, markdown: str, description: str) -> None:
    """Show Markdown on the run's page. The caller escapes any user's text in it."""
    create_markdown_artifact(markdown, slug(key), escape(description))


def replace_markdown_artifact(key: str, markdown: str, description: str) -> None:
    """`markdown_artifact`, in the place of any that this run has shown under the key."""
    of_this_run = ArtifactFilter(
        key=ArtifactFilterKey(any_=[slug(key)]),
        flow_run_id=ArtifactFilterFlowRunId(any_=[flow_run.id]),
    )
    with get_client(sync_client=True) as client:
        if shown := client.read_artifacts(artifact_filter=of_this_run, limit=1):
            update = ArtifactUpdate(data=markdown, description=escape(description))
            client.update_artifact(shown[0].id, update)
        else:
            markdown_artifact(key, markdown, description)


def table_artifact(key: str, table: pd.DataFrame, description: str) -> None:
    """Show a table on the run's page, or its first rows if it is long."""
    if len(table) > _LONGEST_TABLE:
        description += f" (the first {_LONGEST_TABLE} of {len(table)} rows)"
    shown = table.head(_LONGEST_TABLE)
    dates = {name: shown[name].dt.strftime("%Y-%m-%d") for name in shown.select_dtypes("datetime")}
    rows = json.loads(shown.assign(**dates).to_json(orient="records", double_precision=3))
    create_table_artifact(rows, slug(key), escape(description))
