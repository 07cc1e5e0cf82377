"""What every section of the site file has in common."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    """Frozen and strict. Each field's description goes into the settings reference."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


def _beside_site_file(location: str, info: ValidationInfo) -> str:
    if "://" in location or not info.context:
        return location
    return str(info.context["folder"] / Path(location).expanduser())


# A file, a glob or a URL. A relative one is resolved against the site file's folder.
Location = Annotated[str, AfterValidator(_beside_site_file)]
