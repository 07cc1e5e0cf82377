"""General-purpose forecasters, for `accuracy.py`. It runs this file in the peers' environment.

Usage: peers.py PEER SEASON HORIZON SERIES.parquet FORECASTS.parquet

The series table holds, for each origin and station, the increments and drivers known then.
"""

import sys

import numpy as np
import pandas as pd

KEYS = ["origin", "station"]
QUANTILES = {"point": 0.5, "lo-80": 0.1, "hi-80": 0.9, "lo-95": 0.025, "hi-95": 0.975}


def statistical(name: str, series: list[pd.DataFrame], season: int, horizon: int) -> np.ndarray:
    from statsforecast import models

    model = getattr(models, name)(season_length=season)
    forecasts = (
        model.forecast(past["increment_mm"].to_numpy(), horizon, level=[80, 95]) for past in series
    )
    columns = ["mean", *list(QUANTILES)[1:]]
    return np.array([np.column_stack([path[name] for name in columns]) for path in forecasts])


def chronos(series: list[pd.DataFrame], drivers: list[str], horizon: int) -> np.ndarray:
    from chronos import Chronos2Pipeline

    inputs = [
        {
            "target": past["increment_mm"].to_numpy(),
            "past_covariates": {name: past[name].to_numpy() for name in drivers},
        }
        for past in series
    ]
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    quantiles, _ = pipeline.predict_quantiles(
        inputs, horizon, quantile_levels=list(QUANTILES.values()), batch_size=24
    )
    return np.array([path[0].numpy() for path in quantiles])


def main(peer: str, season: str, horizon: str, source: str, target: str) -> None:
    table = pd.read_parquet(source)
    keys, series = zip(*table.groupby(KEYS), strict=True)
    if peer.startswith("Chronos"):
        drivers = table.columns.drop([*KEYS, "increment_mm"]) if "drivers" in peer else []
        increments = chronos(list(series), list(drivers), int(horizon))
    else:
        increments = statistical(peer, list(series), int(season), int(horizon))
    rows = [(*key, ahead + 1) for key in keys for ahead in range(int(horizon))]
    index = pd.MultiIndex.from_tuples(rows, names=[*KEYS, "horizon"])
    values = increments.reshape(len(index), -1)
    pd.DataFrame(values, index, list(QUANTILES)).reset_index().to_parquet(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
