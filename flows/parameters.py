"""Flow parameters, described for the Prefect UI's form."""

from datetime import date
from typing import Annotated

from pydantic import Field

SitePath = Annotated[str, Field(description="The site file's absolute path on the worker.")]
AsOf = Annotated[
    date | None,
    Field(description="Replay the run with only the data up to this day. It is stored apart."),
]
