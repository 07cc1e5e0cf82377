"""Tell when a site's sources have changed, and when they have come to rest."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from slopecast.storage.errors import InputError, RunError
from slopecast.storage.site.file import Site

from .files import list_files, signature


def locations(site: Site, file: Path) -> list[str]:
    """The site file, and every file, glob or URL that it names."""
    tables = site.displacement, *site.drivers.values(), *site.scenarios.values()
    ndvi = (site.ndvi.path, site.ndvi.roi) if site.ndvi else ()
    named = [str(file), *(table.path for table in tables), *ndvi]
    return [location for location in named if isinstance(location, str)]


def is_remote(location: str) -> bool:
    """Whether a location is a URL."""
    return "://" in location


def source_signature(location: str) -> str:
    """A text that changes when the source does. That of a source that cannot be had is blank."""
    with suppress(RunError):
        return signature(_as_pattern(location))
    return ""


def joint_signature(sources: list[str], sign: Callable[[str], str] = source_signature) -> str:
    """A text that changes when the signature of any of these locations does."""
    return hashlib.sha256("\n".join(map(sign, sources)).encode()).hexdigest()


def seconds_at_rest(sources: list[str]) -> float:
    """How long ago a local source last changed. Uploads to a URL appear whole."""
    changed_at = []
    for location in (location for location in sources if not is_remote(location)):
        with suppress(InputError, OSError):  # Reading the source will say what is wrong with it.
            changed_at += [file["mtime"] for file in list_files(_as_pattern(location))[1].values()]
    now = time.time()
    # A file dated in the future comes from a wrong clock; waiting for it would never end.
    return float(min((now - moment for moment in changed_at if moment < now + 1), default=now))


def _as_pattern(location: str) -> str:
    return f"{location}/*" if not is_remote(location) and Path(location).is_dir() else location
