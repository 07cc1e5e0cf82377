"""Tell when a site's sources have changed, and when they have come to rest."""

import hashlib
import time
from pathlib import Path

import fsspec

from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.site.file import Site

from .files import signature


def locations(site: Site, file: Path) -> list[str]:
    """The site file, and every file, glob or URL that it names."""
    named = [table.path for table in (site.displacement, *site.driver_tables.values())]
    named += [scenario.path for scenario in site.scenarios.values()]
    if site.ndvi:
        named += [each for each in (site.ndvi.path, site.ndvi.roi) if isinstance(each, str)]
    return [str(file), *named]


def is_remote(location: str) -> bool:
    return "://" in location


def look(location: str) -> str:
    """Something that changes when the source does. A source that cannot be had is blank."""
    try:
        return signature(location)
    except (InputError, SourceUnavailableError):
        return ""


def combined(looks: list[str]) -> str:
    return hashlib.sha256("\n".join(looks).encode()).hexdigest()


def seconds_at_rest(sources: list[str]) -> float:
    """How long ago a local source last changed. Uploads to a URL appear whole."""
    disk = fsspec.filesystem("file")
    patterns = [
        f"{each}/*" if disk.isdir(each) else each for each in sources if not is_remote(each)
    ]
    files = [file for each in patterns for file in disk.glob(each, detail=True).values()]
    now = time.time()
    # A file dated in the future comes from a wrong clock; waiting for it would never end.
    return float(
        min((now - file["mtime"] for file in files if file["mtime"] < now + 1), default=now)
    )
