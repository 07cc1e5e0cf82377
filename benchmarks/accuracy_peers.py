"""Hand the peers what was known at each origin, and turn their answers into displacement."""

import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PEERS_PYTHON

from slopecast.models.arrays import Floats
from slopecast.models.record.drivers import DRIVER_BY_COLUMN
from slopecast.models.record.record import Record

PEERS = ("AutoETS", "AutoARIMA", "Chronos-2", "Chronos-2 with drivers")
HERE = Path(__file__).parent
CACHE = HERE / ".cache"


def peer_forecasts(record: Record, origins: range, horizon: int) -> dict[str, Floats]:
    """Each peer's forecasts, shaped like those of `issue`.

    Peers bound single increments, which bounds cumulative displacement at horizon 1 only.
    """
    series, last_mm = _known_series(record, origins)
    # Seasons of 52 weeks are beyond these models.
    season = 12 if record.step == "month" else 1
    forecasts = {}
    for peer in PEERS:
        table = _run(peer, season, horizon, series)
        increments = np.full((*last_mm.shape, horizon, 5), np.nan)
        places = table["origin"], table["station"], table["horizon"] - 1
        increments[places] = table.iloc[:, 3:]
        increments[:, :, 1:, 1:] = np.nan
        forecasts[peer] = last_mm[..., None, None] + increments.cumsum(axis=2)
    return forecasts


def _known_series(record: Record, origins: range) -> tuple[pd.DataFrame, Floats]:
    """The increments and drivers behind every origin that has a reading, and those readings."""
    last_mm = np.full((len(record), len(record.stations)), np.nan)
    tables = []
    for origin in origins:
        history = record.at(origin)
        drivers = pd.DataFrame(history.drivers).filter(list(DRIVER_BY_COLUMN))
        for station, levels in zip(record.columns(history), history.displacement_mm.T, strict=True):
            if np.isfinite(levels[-1]):
                last_mm[origin, station] = levels[-1]
                increments = pd.Series(levels).interpolate().diff()
                table = drivers.assign(origin=origin, station=station, increment_mm=increments)
                tables.append(table.dropna(subset="increment_mm"))
    return pd.concat(tables, ignore_index=True).round(4), last_mm


def _run(peer: str, season: int, horizon: int, series: pd.DataFrame) -> pd.DataFrame:
    digest = hashlib.sha256(np.asarray(pd.util.hash_pandas_object(series)).tobytes())
    for file in ("peers.py", "peers-requirements.txt"):
        digest.update((HERE / file).read_bytes())
    target = CACHE / f"{peer} {season} {horizon} {digest.hexdigest()[:16]}.parquet"
    if not target.exists():
        print(f"Running {peer} at {series['origin'].nunique()} origins", file=sys.stderr)
        CACHE.mkdir(exist_ok=True)
        source = CACHE / "series.parquet"
        series.to_parquet(source)
        arguments = [HERE / "peers.py", peer, str(season), str(horizon), source, target]
        subprocess.run([PEERS_PYTHON, *arguments], check=True)
    return pd.read_parquet(target)
