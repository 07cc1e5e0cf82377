"""The parameters that flows share, described for the Prefect UI's form."""

from datetime import date
from typing import Annotated

from pydantic import Field

from slopecast.storage.site.file import Site, open_site
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.logs import tidy_logs

SitePath = Annotated[str, Field(description="The site file's absolute path on the worker.")]
AsOf = Annotated[
    date | None,
    Field(description="Replay the run with only the data up to this day. It is stored apart."),
]
WaitForRest = Annotated[bool, Field(description="Wait while a source file is still being written.")]


def open_run(site: SitePath, as_of: AsOf = None) -> tuple[Site, Store]:
    """The first step of a flow: the site's settings, and its store."""
    tidy_logs()
    settings, store = open_site(site, as_of)
    store.manifest()  # Refuses another site's store, or a newer one, before anything is written.
    return settings, store
