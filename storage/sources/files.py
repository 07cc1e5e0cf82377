"""Fetch the files at a location: a path, a glob, an HTTP address or any fsspec URL."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
import requests
from pydantic import BaseModel, ConfigDict, Field

from slopecast.storage.addresses import shown
from slopecast.storage.errors import InputError, RunError, SourceUnavailableError

from .http import TRANSIENT_STATUSES, http_session

MAX_BYTES = 1_000_000_000
MAX_FILES = 20_000

_TIMEOUT_S = 30.0
# Hidden files, Office lock files, backups and downloads in progress.
_NOT_DATA = re.compile(r"^[.~]|(~|\.(tmp|temp|part|partial|filepart|crdownload|swp|bak))$", re.I)
_VERSION_KEYS = "size", "mtime", "ETag", "etag", "LastModified", "updated", "created"
# What a mistake in code raises. File systems raise classes of their own for network faults.
_BUGS = ArithmeticError, AssertionError, AttributeError, LookupError, NameError, TypeError

# What fsspec's `info` gives: the full `name`, the `size` in bytes, and times or tags.
FileInfo = dict[str, Any]


class SourceFile(BaseModel):
    """A file as it was fetched. Its digest stands for its content in a stage's key."""

    model_config = ConfigDict(frozen=True)

    name: str
    digest: str
    size: int
    content: bytes = Field(exclude=True, repr=False)

    @classmethod
    def of(cls, name: str, content: bytes) -> "SourceFile":
        """A file of this name and content, with its SHA-256 digest and its size in bytes."""
        digest = hashlib.sha256(content).hexdigest()
        return cls(name=name, digest=digest, size=len(content), content=content)


def fetch(location: str) -> list[SourceFile]:
    """The files at a location, in the order of their names, with numbers compared as numbers."""
    with source_errors(location):
        if is_http(location):
            with _response(location) as response:
                return [_download(location, response)]
        file_system, listing = list_files(location)
        _check_size(location, sum(info["size"] for info in listing.values()))
        return [_read_whole(file_system, name, info) for name, info in listing.items()]


def signature(location: str) -> str:
    """A text that changes when the files do, found without reading them where that can be."""
    with source_errors(location):
        if is_http(location):
            with _response(location) as response:
                tags = [response.headers.get(key) for key in ("etag", "last-modified")]
                state: Any = [*tags, response.headers.get("content-length")]
                if not any(tags):
                    state = _download(location, response).digest
        else:
            state = [(name, file_version(info)) for name, info in list_files(location)[1].items()]
    return hashlib.sha256(repr(state).encode()).hexdigest()


def is_http(location: str) -> bool:
    """Whether a location is the address of one file on a web server, which cannot be listed."""
    return location.lower().startswith(("http://", "https://"))


def list_files(location: str) -> tuple[fsspec.AbstractFileSystem, dict[str, FileInfo]]:
    """The file system, and each file's details by its name below the pattern's folder."""
    file_system, path = fsspec.url_to_fs(location, use_listings_cache=False)
    if file_system.isfile(path):
        return file_system, {PurePosixPath(path).name: file_system.info(path)}
    if file_system.isdir(path):
        raise InputError(f"{shown(location)} is a folder. Name its files, such as `folder/*.csv`.")
    if "://" in location:
        folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
        matches = file_system.glob(path)
    else:
        # The part that exists is taken literally: a folder may be called `slope [north]`.
        folder = next(parent for parent in Path(path).parents if parent.is_dir()).as_posix()
        matches = [file.as_posix() for file in Path(folder).glob(path[len(folder) :].lstrip("/"))]
    paths = {match.removeprefix(folder).lstrip("/"): match for match in matches}
    if len(paths) > MAX_FILES:
        raise InputError(f"{shown(location)} matches over {MAX_FILES:,} files. Narrow the pattern.")
    listing = {
        name: file_system.info(paths[name])
        for name in sorted(paths, key=_natural_order)
        if not any(map(_NOT_DATA.search, name.split("/"))) and file_system.isfile(paths[name])
    }
    if not listing:
        raise FileNotFoundError
    return file_system, listing


def file_version(info: FileInfo) -> list[str]:
    """The details that change when a file does, under whichever names its file system has."""
    return [str(info.get(key)) for key in _VERSION_KEYS]


@contextmanager
def source_errors(location: str) -> Iterator[None]:
    """Raise `InputError` for a fault that the user must mend, and `SourceUnavailableError` for
    one that may pass. A library's text may quote a secret, so it is dropped. A bug is let through.
    """
    place = shown(location)
    try:
        yield
    except (RunError, *_BUGS):
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file at {place}. Put it there, or correct `path`.") from None
    except PermissionError:
        raise InputError(f"{place} may not be read. Check permissions and credentials.") from None
    except ImportError as error:
        raise InputError(f"{place} needs another package: {error}.") from None
    except (ValueError, requests.TooManyRedirects):
        raise InputError(f"{place} is not a usable path, glob or URL. Correct `path`.") from None
    except Exception as error:
        raise SourceUnavailableError(
            f"{place} could not be reached ({type(error).__name__}). Try again later."
        ) from None


def _natural_order(name: str) -> list[str | int]:
    # Without the suffix, so that `march-corrected.csv` follows `march.csv`.
    parts = re.split(r"(\d+)", str(PurePosixPath(name).with_suffix("")).casefold())
    return [*(int(part) if part.isdecimal() else part for part in parts), -1, name]


def _read_whole(file_system: fsspec.AbstractFileSystem, name: str, info: FileInfo) -> SourceFile:
    with suppress(FileNotFoundError):
        content = file_system.cat_file(info["name"])
        if file_version(file_system.info(info["name"])) == file_version(info):
            return SourceFile.of(name, content)
    raise SourceUnavailableError(f"{name} changed while it was read. Try again.")


@contextmanager
def _response(url: str) -> Iterator[requests.Response]:
    # One attempt: the task that fetches is retried as a whole, and the watcher looks again.
    with http_session() as session, session.get(url, timeout=_TIMEOUT_S, stream=True) as response:
        answer = f"{shown(url)} answered with status {response.status_code}"
        if response.status_code in TRANSIENT_STATUSES:
            raise SourceUnavailableError(f"{answer}. Try again later.")
        if response.status_code >= 300:
            raise InputError(f"{answer}. Check `path`, and that its credentials are still valid.")
        yield response


def _download(url: str, response: requests.Response) -> SourceFile:
    _check_size(url, int(response.headers.get("content-length", 0)))
    content = bytearray()
    for chunk in response.iter_content(chunk_size=2**20):
        content += chunk
        _check_size(url, len(content))
    return SourceFile.of(unquote(shown(url).rstrip("/").rpartition("/")[2]), bytes(content))


def _check_size(location: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{shown(location)} holds more than the limit of {MAX_BYTES / 1e6:g} MB. "
            "Thin the readings out, or give each group of stations a site of its own."
        )
