"""The patches read so far, kept in the store so that nothing is read or fetched twice."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from slopecast.models.arrays import Weights
from slopecast.storage.store.store import Outputs, Store

from .patch import MAX_TOTAL_PIXELS, BandLabel, Patch, PixelGrid, count_pixels

# Takes items, their number and a description. Yields the items, and shows how many are done.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]

# A killed run loses no more than this many replies.
_SAVE_EVERY = 100


@dataclass(frozen=True)
class ArchiveEntry:
    """What came of reading one file, or of fetching one composite or scene."""

    patches: list[Patch] = field(default_factory=list)
    # Changes when the file does.
    version: str = ""
    # Why the file could not be read, and the remedy.
    problem: str = ""


class Archive:
    """`entries` by a file's path or a service's id, as they were last saved under `key`."""

    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self._refs = store.recall(key) or {}
        self.entries = dict(pair for ref in self._refs.values() for pair in _unpack(store.get(ref)))
        self._saved_versions = self._versions()

    @property
    def patches(self) -> list[Patch]:
        """The patches of all entries, in the order of the entries' names."""
        return [patch for name in sorted(self.entries) for patch in self.entries[name].patches]

    def extend(self, replies: Iterable[dict[str, list[Patch]]]) -> None:
        """Add a service's patches by name as they arrive. A name that is here keeps what it has."""
        pixels = count_pixels(self.patches)
        for count, reply in enumerate(replies, 1):
            for name, patches in reply.items():
                self.entries.setdefault(name, ArchiveEntry(patches))
                pixels += count_pixels(patches)
            if pixels > MAX_TOTAL_PIXELS:
                break  # The caller refuses an archive of this size.
            if count % _SAVE_EVERY == 0:
                self.save()

    def save(self) -> Outputs:
        """Store any changes, and give the refs. An object holds a year, so few are rewritten."""
        if self._versions() != self._saved_versions:
            years: dict[str, dict[str, ArchiveEntry]] = defaultdict(dict)
            for name, entry in sorted(self.entries.items()):
                years[str(entry.patches[0].label.start.year if entry.patches else 0)][name] = entry
            packed = {year: _pack(entries) for year, entries in sorted(years.items())}
            self._refs = self._store.remember(self._key, packed)
            self._saved_versions = self._versions()
        return self._refs

    def _versions(self) -> dict[str, tuple[str, str]]:
        return {name: (entry.version, entry.problem) for name, entry in self.entries.items()}


def _pack(entries: dict[str, ArchiveEntry]) -> Weights:
    """A numbered array for each patch, and all else as JSON in the array `index`."""
    arrays: Weights = {}
    index = []
    for name, entry in entries.items():
        patches = []
        for patch in entry.patches:
            patches.append(vars(patch) | {"values": str(len(arrays))})
            arrays[str(len(arrays))] = patch.values
        index.append([name, entry.version, entry.problem, patches])
    return arrays | {"index": np.frombuffer(json.dumps(index, default=str).encode(), np.uint8)}


def _unpack(arrays: Weights) -> Iterator[tuple[str, ArchiveEntry]]:
    def patch(fields: dict[str, Any]) -> Patch:
        layer, start, *names = fields.pop("label")
        crs, transform, *shape = fields.pop("grid")
        return Patch(
            label=BandLabel(layer, date.fromisoformat(start), *names),
            grid=PixelGrid(crs, tuple(transform), *shape),
            values=arrays[fields.pop("values")],
            **fields,
        )

    for name, version, problem, patches in json.loads(arrays["index"].tobytes()):
        yield name, ArchiveEntry(list(map(patch, patches)), version, problem)
