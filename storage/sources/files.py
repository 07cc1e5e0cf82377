"""Fetch the files at a location: a path, a glob, an HTTP address or any fsspec URL."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
import httpx
from pydantic import BaseModel, ConfigDict, Field

from slopecast.storage.addresses import shown
from slopecast.storage.errors import InputError, SourceUnavailableError

MAX_BYTES = 1_000_000_000
MAX_FILES = 20_000

_TIMEOUT_S = 30.0
PASSING_STATUSES = {408, 425, 429}
# Hidden files, Office lock files, backups and downloads in progress.
_NOT_DATA = re.compile(r"^[.~]|(~|\.(tmp|temp|part|partial|filepart|crdownload|swp|bak))$", re.I)
_VERSION_KEYS = "size", "mtime", "ETag", "etag", "LastModified", "updated", "created"


class SourceFile(BaseModel):
    """A file as it was fetched. Its digest stands for its content in a stage's key."""

    model_config = ConfigDict(frozen=True)

    name: str
    digest: str
    size: int
    content: bytes = Field(exclude=True, repr=False)

    @classmethod
    def of(cls, name: str, content: bytes) -> "SourceFile":
        digest = hashlib.sha256(content).hexdigest()
        return cls(name=name, digest=digest, size=len(content), content=content)


def fetch(location: str) -> list[SourceFile]:
    """The files at a location, in the order of their names, with numbers compared as numbers."""
    with explained(location):
        if is_http(location):
            return [_download(location)]
        system, listing = list_files(location)
        _check_size(location, sum(entry["size"] for entry in listing.values()))
        files = []
        for name, entry in listing.items():
            try:
                content = system.cat_file(entry["name"])
                settled = version(system.info(entry["name"])) == version(entry)
            except FileNotFoundError:
                settled = False
            if not settled:
                raise SourceUnavailableError(f"{name} changed while it was read. Try again.")
            files.append(SourceFile.of(name, content))
        return files


def signature(location: str) -> str:
    """A text that changes when the files do, found without reading them where that can be."""
    with explained(location):
        if is_http(location):
            with _request(location) as response:
                tags = [response.headers.get(key) for key in ("etag", "last-modified")]
                state: Any = [*tags, response.headers.get("content-length")]
                if not any(tags):
                    state = _body(location, response).digest
        else:
            state = [(name, version(entry)) for name, entry in list_files(location)[1].items()]
    return hashlib.sha256(repr(state).encode()).hexdigest()


def is_http(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def list_files(location: str) -> tuple[fsspec.AbstractFileSystem, dict[str, dict[str, Any]]]:
    """The file system, and each file's details by its name below the pattern's folder."""
    system, path = fsspec.url_to_fs(location, use_listings_cache=False)
    if system.isfile(path):
        return system, {PurePosixPath(path).name: system.info(path)}
    if system.isdir(path):
        raise InputError(f"{shown(location)} is a folder. Name its files, such as `folder/*.csv`.")
    if "://" in location:
        folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
        matches = system.glob(path)
    else:
        # The part that exists is taken literally: a folder may be called `slope [north]`.
        folder = next(each for each in Path(path).parents if each.is_dir()).as_posix()
        matches = [each.as_posix() for each in Path(folder).glob(path[len(folder) :].lstrip("/"))]
    names = {match.removeprefix(folder).lstrip("/"): match for match in matches}
    if len(names) > MAX_FILES:
        raise InputError(f"{shown(location)} matches over {MAX_FILES:,} files. Narrow the pattern.")
    listing = {
        name: system.info(names[name])
        for name in sorted(names, key=_natural_order)
        if not any(map(_NOT_DATA.search, name.split("/"))) and system.isfile(names[name])
    }
    if not listing:
        raise FileNotFoundError
    return system, listing


def _natural_order(name: str) -> list[str | int]:
    # Without the suffix, so that `march-corrected.csv` follows `march.csv`.
    parts = re.split(r"(\d+)", str(PurePosixPath(name).with_suffix("")).casefold())
    return [*(int(part) if part.isdecimal() else part for part in parts), -1, name]


def version(entry: dict[str, Any]) -> list[str]:
    return [str(entry.get(key)) for key in _VERSION_KEYS]


def _download(url: str) -> SourceFile:
    with _request(url) as response:
        return _body(url, response)


@contextmanager
def _request(url: str) -> Iterator[httpx.Response]:
    with httpx.stream("GET", url, timeout=_TIMEOUT_S, follow_redirects=True) as response:
        answer = f"{shown(url)} answered with status {response.status_code}"
        if response.is_server_error or response.status_code in PASSING_STATUSES:
            raise SourceUnavailableError(f"{answer}. Try again later.")
        if not response.is_success:
            raise InputError(f"{answer}. Check `path`, and that its credentials are still valid.")
        yield response


def _body(url: str, response: httpx.Response) -> SourceFile:
    _check_size(url, int(response.headers.get("content-length", 0)))
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        _check_size(url, len(content))
    return SourceFile.of(unquote(shown(url).rstrip("/").rpartition("/")[2]), bytes(content))


def _check_size(location: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{shown(location)} holds more than the limit of {MAX_BYTES / 1e6:g} MB. "
            "Thin the readings out, or give each group of stations a site of its own."
        )


@contextmanager
def explained(location: str) -> Iterator[None]:
    """Sort faults into passing and lasting. Their own text may quote a secret, so it is dropped."""
    place = shown(location)
    try:
        yield
    except (InputError, SourceUnavailableError):
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file at {place}. Put it there, or correct `path`.") from None
    except PermissionError:
        raise InputError(f"{place} may not be read. Check permissions and credentials.") from None
    except ImportError as error:
        raise InputError(f"{place} needs another package: {error}.") from None
    except (ValueError, httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects):
        raise InputError(f"{place} is not a usable path, glob or URL. Correct `path`.") from None
    except Exception as error:  # Each file system has its own classes for network faults.
        raise SourceUnavailableError(
            f"{place} could not be reached ({type(error).__name__}). Try again later."
        ) from None
