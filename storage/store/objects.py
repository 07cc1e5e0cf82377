"""How values become bytes in the store: Parquet, JSON and safetensors, never pickle."""

import hashlib
import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from slopecast.models.arrays import Weights
from slopecast.models.record.history import History


@dataclass(frozen=True)
class Blob:
    """Bytes to store as they are, such as a page or a picture."""

    data: bytes
    suffix: str


def encode(value: Any) -> Blob:
    """A table as Parquet, arrays as safetensors, and anything else as JSON."""
    if isinstance(value, Blob):
        return value
    if isinstance(value, pd.DataFrame):
        return Blob(value.to_parquet(index=False), "parquet")
    if isinstance(value, History):
        return Blob(_save_arrays(_history_arrays(value)), "history.safetensors")
    if isinstance(value, dict) and all(isinstance(item, np.ndarray) for item in value.values()):
        return Blob(_save_arrays(value), "safetensors")
    return Blob(json.dumps(value, sort_keys=True).encode(), "json")


def decode(name: str, data: bytes) -> Any:
    """The value of an object, whose name's suffix gives its format. Other formats stay bytes."""
    match name.partition(".")[2]:
        case "parquet":
            return pd.read_parquet(io.BytesIO(data))
        case "safetensors":
            return safetensors.numpy.load(data)
        case "history.safetensors":
            return _history(safetensors.numpy.load(data))
        case "json":
            return json.loads(data)
    return data


def object_name(blob: Blob) -> str:
    """Objects are named by their content, so equal results share a file and a key."""
    return f"{hashlib.sha256(blob.data).hexdigest()[:32]}.{blob.suffix}"


def is_intact(name: str, data: bytes) -> bool:
    """Whether these are the bytes that were stored under this name."""
    return object_name(Blob(data, name.partition(".")[2])) == name


def _save_arrays(arrays: Weights) -> bytes:
    # safetensors writes the underlying buffer, whatever a view's strides are.
    return safetensors.numpy.save(
        {name: np.array(array, order="C") for name, array in arrays.items()}
    )


def _history_arrays(history: History) -> Weights:
    labels = json.dumps([history.step, history.stations, list(history.drivers)]).encode()
    return {
        "labels": np.frombuffer(labels, dtype=np.uint8),
        "dates": history.dates.astype(np.int64),
        "displacement_mm": history.displacement_mm,
        "reading_day": history.reading_day,
        "after_offset": history.after_offset,
        **{f"drivers/{name}": values for name, values in history.drivers.items()},
        **{f"given/{name}": values for name, values in history.precomputed.items()},
    }


def _history(arrays: Weights) -> History:
    step, stations, drivers = json.loads(arrays["labels"].tobytes())
    return History(
        step,
        arrays["dates"].astype("datetime64[D]"),
        tuple(stations),
        arrays["displacement_mm"],
        arrays["reading_day"],
        arrays["after_offset"],
        {name: arrays[f"drivers/{name}"] for name in drivers},
        {
            name.removeprefix("given/"): values
            for name, values in sorted(arrays.items())
            if name.startswith("given/")
        },
    )
