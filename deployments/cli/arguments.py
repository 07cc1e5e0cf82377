"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

import typer

SiteFile = Annotated[Path, typer.Argument(metavar="SITE", help="A site file, or its folder.")]
SiteFiles = Annotated[list[Path], typer.Argument(metavar="SITE...", help="Site files or folders.")]
