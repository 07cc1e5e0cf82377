"""What every section of the site file has in common."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer, ValidationInfo

from slopecast.storage.addresses import shown


class Section(BaseModel):
    """Frozen and strict. Each field's description goes into the settings reference."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


def _beside_site_file(location: str, info: ValidationInfo) -> str:
    if "://" in location or not info.context:
        return location
    return str(info.context["folder"] / Path(location).expanduser())


def _without_secrets(location: str) -> str:
    return shown(location) if "://" in location else location


# A file, a glob or a URL. A relative one is resolved against the site file's folder. As JSON, in
# keys and reports, a URL loses its credentials.
Location = Annotated[
    str,
    AfterValidator(_beside_site_file),
    PlainSerializer(_without_secrets, when_used="json"),
]
