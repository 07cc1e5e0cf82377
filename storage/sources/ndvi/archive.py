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

from .patch import Grid, Label, Patch

# Passes items through while it shows how many of the total are done.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


@dataclass(frozen=True)
class Entry:
    """What came of reading one file, or of fetching one composite."""

    patches: list[Patch] = field(default_factory=list)
    # Changes when the file does.
    stamp: str = ""
    problem: str = ""


class Archive:
    """Entries by name. They are saved a year to an object, so a new month rewrites little."""

    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self._refs = store.recall(key) or {}
        self.entries = dict(each for ref in self._refs.values() for each in _unpack(store.get(ref)))
        self._saved = self._identities()

    @property
    def patches(self) -> list[Patch]:
        return [patch for name in sorted(self.entries) for patch in self.entries[name].patches]

    def save(self) -> Outputs:
        if self._identities() != self._saved:
            years: dict[str, dict[str, Entry]] = defaultdict(dict)
            for name, entry in sorted(self.entries.items()):
                years[str(entry.patches[0].label.start.year if entry.patches else 0)][name] = entry
            packed = {year: _pack(entries) for year, entries in sorted(years.items())}
            self._refs, self._saved = self._store.remember(self._key, packed), self._identities()
        return self._refs

    def _identities(self) -> dict[str, tuple[str, str]]:
        return {name: (entry.stamp, entry.problem) for name, entry in self.entries.items()}


def _pack(entries: dict[str, Entry]) -> Weights:
    arrays: Weights = {}
    index = []
    for name, entry in entries.items():
        patches = []
        for patch in entry.patches:
            patches.append(vars(patch) | {"values": str(len(arrays))})
            arrays[str(len(arrays))] = patch.values
        index.append([name, entry.stamp, entry.problem, patches])
    return arrays | {"index": np.frombuffer(json.dumps(index, default=str).encode(), np.uint8)}


def _unpack(arrays: Weights) -> Iterator[tuple[str, Entry]]:
    def patch(fields: dict[str, Any]) -> Patch:
        layer, start, *names = fields.pop("label")
        crs, transform, *shape = fields.pop("grid")
        return Patch(
            label=Label(layer, date.fromisoformat(start), *names),
            grid=Grid(crs, tuple(transform), *shape),
            values=arrays[fields.pop("values")],
            **fields,
        )

    for name, stamp, problem, patches in json.loads(arrays["index"].tobytes()):
        yield name, Entry([patch(each) for each in patches], stamp, problem)
