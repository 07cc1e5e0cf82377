"""A site's store: immutable objects, and a manifest, written last, that publishes them."""

import json
import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
import pandas as pd
from fsspec.implementations.local import LocalFileSystem
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from slopecast.models.alerts.decisions import Acknowledgement
from slopecast.storage.errors import InputError

from . import mutex
from .manifest import FORMAT_VERSION, Failure, Issue, Manifest, Outputs, Ref
from .objects import decode, encode, is_intact, object_name
from .owner import Owner
from .tables import SCHEMAS

__all__ = ["FORMAT_VERSION", "Failure", "Issue", "Manifest", "Outputs", "Ref", "Store"]

_OWNER_FILE = "owner.json"
_DECISIONS = "acknowledgements"
_DECISION = TypeAdapter(Acknowledgement)
_log = logging.getLogger(__name__)
_OUTPUTS = TypeAdapter(Outputs)


@dataclass(frozen=True)
class Store:
    """One site's folder, on a disk or at any fsspec URL. A replay has its own manifest."""

    url: str
    as_of: date | None = None
    # The site that it was opened for. The store refuses any but the first that published in it.
    site_file: Path | None = None

    def put(self, value: Any) -> Ref:
        """Store a value under the hash of its content."""
        blob = encode(value)
        ref = object_name(blob)
        if not self.has(ref):
            self.write(f"objects/{ref}", blob.data)
        return ref

    def get(self, ref: Ref) -> Any:
        """The value that `put` stored."""
        data = self.read(f"objects/{ref}")
        if not is_intact(ref, data):
            raise InputError(
                f"{self.url}/objects/{ref} is damaged. Run `slopecast refresh`, which makes it "
                "again if it can. Otherwise restore it from a backup."
            )
        return decode(ref, data)

    def has(self, ref: Ref) -> bool:
        """Whether an object is still here, and undamaged. So `put` and `recall` mend the store."""
        try:
            version = ref, self.files.ukey(self.path(f"objects/{ref}"))
            if version not in self._is_intact:
                self._is_intact[version] = is_intact(ref, self.read(f"objects/{ref}"))
                if not self._is_intact[version]:
                    _log.warning("%s/objects/%s is damaged, and is not used.", self.url, ref)
        except FileNotFoundError:
            return False
        return self._is_intact[version]

    def recall(self, key: str) -> Outputs:
        """What a stage gave for this key, if all of it is still here. Otherwise it is empty."""
        self.used_keys.add(key)
        outputs = self.noted(key)
        return outputs if all(map(self.has, outputs.values())) else {}

    def noted(self, key: str) -> Outputs:
        """What was noted under this key. It is empty if the note is missing or damaged."""
        try:
            return _OUTPUTS.validate_json(self.read(f"stages/{key}.json"))
        except (FileNotFoundError, ValidationError):
            return {}

    def remember(self, key: str, values: Mapping[str, Any]) -> Outputs:
        """Store values by name, so that `recall` finds them under this key."""
        return self.note(key, {name: self.put(value) for name, value in values.items()})

    def note(self, key: str, outputs: Outputs) -> Outputs:
        """`remember` for values that are already stored."""
        self.used_keys.add(key)
        self.write(f"stages/{key}.json", json.dumps(outputs).encode())
        return outputs

    def owner(self) -> Owner | None:
        """The site that the store belongs to. None until a site has published in it."""
        try:
            return Owner.model_validate_json(self.read(_OWNER_FILE))
        except FileNotFoundError:
            return None
        except ValidationError:
            raise InputError(
                f"{self.url}/{_OWNER_FILE} is damaged. Delete it, and refresh the site that the "
                "store belongs to."
            ) from None

    def is_claimed_by_its_site(self) -> bool:
        """Whether the site that the store was opened for has published in it."""
        with suppress(InputError, OSError):
            owner = self.owner()
            return bool(owner and self._opened_for and owner.is_same_site(self._opened_for))
        return False

    def claim(self) -> None:
        """Make the store belong to the site that it was opened for."""
        if self._opened_for and self._opened_for != self.owner():
            self.write(_OWNER_FILE, self._opened_for.model_dump_json(indent=1).encode())

    def manifest(self) -> Manifest:
        """What is published. Refuses another site's store, and one of a newer format."""
        owner = self._opened_for and self.owner()
        if owner and self._opened_for and not owner.is_same_site(self._opened_for):
            raise InputError(
                f"{self.url} belongs to the site {owner.site_file}, and {self.site_file} has the "
                "same `name`. If they are two sites, give this one another `name`. If it is the "
                f'same site in a new place, run `slopecast moved "{self.site_file}"`.'
            )
        try:
            content = json.loads(self.read(self._manifest_name))
        except FileNotFoundError:
            return Manifest()
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.url}/{self._manifest_name} is damaged ({error}). Restore it from a backup: "
                "it lists the issued forecasts."
            ) from None
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.url} has store format {content['format_version']}, and this slopecast "
                f"reads up to {FORMAT_VERSION}. Upgrade slopecast; the store is untouched."
            )
        return Manifest.model_validate(content)

    @contextmanager
    def editing(self) -> Iterator[Manifest]:
        """Change the manifest in one step, under a lock that alerts need too. So be quick.

        No table is published but through here, so this is where each is checked against its schema.
        """
        self.manifest()  # Refuses a newer format before anything is touched.
        with self.lock("manifest"):
            manifest = self.manifest()
            already_published = set(manifest.published.items())
            yield manifest
            for name, ref in manifest.published.items() - already_published:
                if name in SCHEMAS:
                    SCHEMAS[name].check(name, self.get(ref))
            for held in self.root, self.path("locks/manifest"):
                mutex.confirm(self.files, held)
            self.claim()
            self.write(self._manifest_name, manifest.model_dump_json(indent=1).encode())

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Wait for the lock of this name, and hold it."""
        return mutex.exclusive(self.files, self.path(f"locks/{name}"))

    def publish(self, command: str, outputs: Outputs) -> None:
        """Replace these outputs at once, and leave the others."""
        with self.editing() as manifest:
            manifest.add(command, outputs, self.put(sorted(self.used_keys)))

    def table(self, name: str) -> pd.DataFrame:
        """The latest published table of this name."""
        published = self.manifest().published
        if name == _DECISIONS:
            return self.acknowledgements()
        tables = sorted(table for table, ref in published.items() if ref.endswith(".parquet"))
        command = "study" if name.startswith("study") else "refresh"
        again = f"`slopecast {command}{f' --as-of {self.as_of}' if self.as_of else ''}`"
        if name not in tables:
            remedy = f"Choose from {', '.join(tables)}" if tables else f"Run {again} first"
            raise InputError(f"{self.url} has no published table `{name}`. {remedy}.")
        if not self.has(published[name]):
            raise InputError(
                f"The file of `{name}`, {self.url}/objects/{published[name]}, is damaged or was "
                f"deleted. Run {again}."
            )
        return self.get(published[name])

    def failure(self) -> Failure | None:
        """Why the last refresh failed, if it did. The next one that finishes clears it."""
        return self.manifest().failure

    def acknowledge(self, decision: Acknowledgement) -> None:
        """Keep a decision for good. Each has a file of its own, so it needs no lock."""
        name = f"{decision.acknowledged_at:%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}"
        content = to_json(decision, indent=1, inf_nan_mode="strings")
        self.write(f"{_DECISIONS}/{name}.json", content)

    def acknowledgements(self) -> pd.DataFrame:
        """Every decision, oldest first. A replay knows none, since none was taken on its levels."""
        rows = []
        paths = [] if self.as_of else self.files.find(self.path(_DECISIONS))
        for path in sorted(path for path in paths if path.endswith(".json")):
            try:
                rows.append(asdict(_DECISION.validate_json(self.files.cat_file(path))))
            except ValidationError:
                _log.warning("%s is damaged, and is not used.", path)
        return pd.DataFrame(rows, columns=list(SCHEMAS[_DECISIONS].columns))

    def read(self, name: str) -> bytes:
        """The content of a file, by its path within the store."""
        return bytes(self.files.cat_file(self.path(name)))

    def write(self, name: str, data: bytes) -> None:
        """Readers see all of the file or none of it, even if the writer is killed."""
        if not self.is_local:
            # Without its type, a browser would download a page and not show it.
            is_s3_page = name.endswith(".html") and "s3" in self.files.protocol
            options = {"ContentType": "text/html; charset=utf-8"} if is_s3_page else {}
            self.files.pipe_file(self.path(name), data, **options)
            return
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def path(self, name: str) -> str:
        """The path that `files` knows a file of the store by."""
        return f"{self.root}/{name}"

    @property
    def bulletin_name(self) -> str:
        """Where a copy of the published bulletin is kept, for people to open."""
        return f"replays/{self.as_of}.html" if self.as_of else "bulletin.html"

    @property
    def is_local(self) -> bool:
        """Whether the store is on a disk, where files can be locked and renamed."""
        return isinstance(self.files, LocalFileSystem)

    @cached_property
    def used_keys(self) -> set[str]:
        """The keys that this run has recalled or stored. Pruning spares them.

        It is no field, since Prefect walks through those while other tasks add to it.
        """
        return set()

    @cached_property
    def files(self) -> fsspec.AbstractFileSystem:
        # A cached listing would hide what another machine has just written.
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    @cached_property
    def _opened_for(self) -> Owner | None:
        if not self.site_file:
            return None
        return Owner.of(self.site_file, self.root if self.is_local else None)

    @cached_property
    def _is_intact(self) -> dict[tuple[Ref, str], bool]:
        """What `has` found, by an object and a key that changes when its file does."""
        return {}

    @cached_property
    def root(self) -> str:
        """The path that `files` knows the store's folder by."""
        return str(fsspec.url_to_fs(self.url)[1])

    @property
    def _manifest_name(self) -> str:
        return f"replays/{self.as_of}.json" if self.as_of else "manifest.json"
