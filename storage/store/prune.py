"""Delete old fits and intermediate results."""

import time
from datetime import datetime
from typing import Any

from .lock import writing
from .store import Manifest, Store

_DAY_S = 86_400


def prune(store: Store, keep_days: float) -> tuple[int, int]:
    """Delete what is older than this and no longer needed. Returns the files and bytes freed.

    Published tables, replays, issued forecasts and their inputs are always needed, and so is
    everything that the last run of each command used.
    """
    with writing(store):
        manifests = [store.manifest(), *_replays(store)]
        needed = {ref for manifest in manifests for ref in manifest.refs()}
        keys = {
            f"{key}.json"
            for manifest in manifests
            for listing in manifest.keys_used.values()
            if store.has(listing)
            for key in store.get(listing)
        }
        cutoff = time.time() - keep_days * _DAY_S
        stages = _files(store, "stages")
        stale = [name for name in stages if name not in keys and _written(stages[name]) < cutoff]
        for name in stages.keys() - stale:
            if name.endswith(".json"):
                needed.update(store.noted(name.removesuffix(".json")).values())
        unneeded = [stages[name] for name in stale] + [
            file
            for name, file in _files(store, "objects").items()
            if name not in needed and _written(file) < cutoff
        ]
        for file in unneeded:
            store.files.rm_file(file["name"])
    return len(unneeded), sum(file["size"] for file in unneeded)


def _replays(store: Store) -> list[Manifest]:
    names = [name for name in _files(store, "replays") if name.endswith(".json")]
    return [Manifest.model_validate_json(store.read(f"replays/{name}")) for name in names]


def _files(store: Store, folder: str) -> dict[str, dict[str, Any]]:
    found = store.files.find(store.path(folder), detail=True)
    return {path.rpartition("/")[2]: file for path, file in found.items()}


def _written(file: dict[str, Any]) -> float:
    """File systems differ in how they list a time. One that lists none keeps its files."""
    written = file.get("mtime") or file.get("LastModified") or time.time()
    return written.timestamp() if isinstance(written, datetime) else float(written)
