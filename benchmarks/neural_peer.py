"""neuralforecast, for `speed.py`. It runs this file in the peers' environment.

Usage: neural_peer.py SERIES.parquet PLAN.json

Each model of the plan is fitted at each refit date and seed, and forecasts from every origin up to
the next refit.
"""

import json
import sys
from itertools import pairwise, product
from pathlib import Path

import pandas as pd
from neuralforecast import NeuralForecast, models

QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}


def main(source: str, plan_file: str) -> None:
    series, plan = pd.read_parquet(source), json.loads(Path(plan_file).read_text())
    inputs = list(series.columns.drop(["unique_id", "ds", "y"]))
    spans = pairwise([*plan["refits"], series["ds"].max()])
    for (refit, until), seed in product(spans, plan["seeds"]):
        shared = {"hist_exog_list": inputs, "start_padding_enabled": True, "random_seed": seed}
        fitted = [
            getattr(models, name)(**options, **shared, **QUIET) for name, options in plan["models"]
        ]
        forecaster, known = NeuralForecast(fitted, freq=1), series[series["ds"] <= until]
        if until - refit > fitted[0].h:
            forecaster.cross_validation(known, n_windows=None, test_size=int(until - refit))
        else:
            forecaster.fit(known[known["ds"] <= refit])
            forecaster.predict()


if __name__ == "__main__":
    main(*sys.argv[1:])
