"""Run the rules and the ensemble on a record, without a store."""

import numpy as np
import pandas as pd

from slopecast.models.evaluation.backtest import FIRST_ORIGIN, forecast_block, join_blocks
from slopecast.models.forecasters.registry import DEFAULT_MODELS, REGISTRY, Model
from slopecast.models.issuing.issue import issue
from slopecast.models.record.alignment import align
from slopecast.models.record.screening import screen

RULES = [name for name in DEFAULT_MODELS if not REGISTRY[name].trained]


def record_of(*stations):
    """Monthly readings of stations A, B and so on. NaN is no reading."""
    dates = pd.date_range("2020-01-31", periods=len(stations[0]), freq="ME", unit="us")
    wide = pd.DataFrame(np.array(stations, dtype=float).T, dates, list("ABCD"[: len(stations)]))
    readings = wide.rename_axis(index="date", columns="station").stack().dropna()
    return align(screen(readings.reset_index(name="displacement_mm"))[0], {}, "month", dates[-1])


def members_of(record, names=RULES, horizon=6):
    origins = range(FIRST_ORIGIN, len(record))
    blocks = {name: forecast_block(record, Model(name), [], origins, horizon) for name in names}
    return {name: join_blocks(record, horizon, [(origins, each)]) for name, each in blocks.items()}


def issued_from(record, names=RULES, horizon=6):
    return issue(record, members_of(record, names, horizon))
