"""What every model in the registry has to do."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from network_helpers import brief_training

from slopecast.models.evaluation import backtest
from slopecast.models.forecasters.base import EXPLANATION_COLUMNS, Forecaster
from slopecast.models.forecasters.registry import REGISTRY, Model
from slopecast.models.record.drivers import GROUNDWATER, NDVI, RAINFALL, RESERVOIR
from slopecast.models.record.history import History
from slopecast.models.record.periods import shifted
from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.store.objects import decode, encode, object_name

HORIZON = 3
TRAINED = [name for name, entry in REGISTRY.items() if entry.trained]
NETWORKS = [name for name, entry in REGISTRY.items() if entry.network]
EXPLAINING = ["response", "attention_moe"]
every_model = pytest.mark.parametrize("name", REGISTRY)


def built(name):
    if extra := REGISTRY[name].extra:
        pytest.importorskip(extra)
    return Model(name).build()


@cache
def slope_of(step="month"):
    return simulate(years=3 if step == "month" else 1, step=step)


@cache
def history_of(step="month"):
    return slope_of(step).record().at(-1)


def fit(name, history, seed=1):
    with brief_training():
        return built(name).fit(history, HORIZON, seed)


@cache
def usual_weights(name):
    return fit(name, history_of())


def forecast(name, weights, history, horizon=HORIZON):
    return built(name).predictor(weights)(history, horizon)


def backtest_row(name, record, origin):
    built(name)
    model = Model(name)
    block = next(block for block in backtest.blocks(record, model) if origin in block)
    with brief_training():
        weights = [each.run() for each in backtest.fits(record, model, block, HORIZON, [1])]
    return backtest.forecast_block(record, model, weights, range(origin, origin + 1), HORIZON)[0]


@cache
def records_that_part_after(day):
    """The slope's record, and one with surges, resets and other weather after `day`."""
    slope = slope_of()
    readings, drivers = slope.readings.copy(), slope.drivers.copy()
    later = readings["date"] > day
    readings.loc[later, "displacement_mm"] += np.resize([900.0, -700.0, -650.0, 40.0], later.sum())
    drivers.loc[drivers["date"] > day, [RAINFALL, RESERVOIR, GROUNDWATER, NDVI]] *= 0.3
    return slope.record(), replace(slope, readings=readings, drivers=drivers).record()


@every_model
@pytest.mark.parametrize("day", ["2024-12-31", "2025-05-31"], ids=["refit", "between refits"])
def test_changing_data_after_the_origin_changes_nothing(name, day):
    record, changed = records_that_part_after(pd.Timestamp(day))
    origin = record.dates.tolist().index(pd.Timestamp(day).date())
    expected = backtest_row(name, record, origin)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(backtest_row(name, changed, origin), expected)
    assert not np.allclose(backtest_row(name, changed, origin + 1), expected)


@every_model
def test_the_same_seed_gives_the_same_result_whatever_the_global_state(name):
    expected = forecast(name, usual_weights(name), history_of())
    torch.rand(1)
    before = torch.get_rng_state(), random.getstate()
    np.testing.assert_array_equal(forecast(name, fit(name, history_of()), history_of()), expected)
    assert torch.equal(torch.get_rng_state(), before[0]) and random.getstate() == before[1]


@pytest.mark.parametrize("name", NETWORKS)
def test_another_seed_gives_another_network(name):
    weights = usual_weights(name), fit(name, history_of(), seed=2)
    assert not np.array_equal(*(forecast(name, each, history_of()) for each in weights))


@pytest.mark.parametrize("name", TRAINED)
def test_saved_and_loaded_models_agree(name):
    blob = encode(usual_weights(name))
    assert blob.suffix == "safetensors"
    np.testing.assert_array_equal(
        forecast(name, decode(object_name(blob), blob.data), history_of()),
        forecast(name, usual_weights(name), history_of()),
    )


@pytest.mark.parametrize("name", TRAINED)
def test_a_learning_model_recovers_a_planted_signal(name):
    """Rain comes every five months, which no naive rule knows, and movement a month after it."""
    months, learnt = 120, 96
    noise = np.random.default_rng(0).normal(0, 0.3, months)
    rain = 100 + 80 * np.sin(2 * np.pi * np.arange(-1, months) / 5)
    levels = np.cumsum(0.1 * rain[:-1] + noise)
    dates = shifted(np.datetime64("2010-01-31"), np.arange(months), "month")
    history = History.regular("month", dates, {"A": levels}, {RAINFALL: rain[1:]})

    def rmse_mm(forecaster):
        predict = forecaster.predictor(forecaster.fit(history[:learnt], 1, 0))
        paths = [predict(history[:end], 1).item() for end in range(learnt, months)]
        return np.sqrt(np.mean((paths - levels[learnt:]) ** 2))

    assert rmse_mm(built(name)) < 0.5 * rmse_mm(built("drift"))


@every_model
def test_it_works_with_no_drivers_gaps_and_a_late_station(name):
    history = history_of()
    levels = history.displacement_mm.copy()
    levels[[4, 9, 10, 11, -1], 0] = np.nan
    levels[:-8, 1] = np.nan
    stations = dict(zip(history.stations, levels.T, strict=True))
    patchy = History.regular("month", history.dates, stations)
    paths = forecast(name, fit(name, patchy), patchy)
    assert paths.shape == (3, HORIZON)
    assert np.isfinite(paths[[0, 2]]).all()
    moved_mm = np.abs(paths - patchy.last_reading_mm[:, None])
    assert np.nanmax(moved_mm) < 10 * HORIZON * np.nanmax(patchy.increments_mm)


@every_model
def test_stations_and_drivers_may_come_and_go_after_the_fit(name):
    history = history_of()
    stations = dict(zip(history.stations[1:], history.displacement_mm.T[1:], strict=True))
    just_begun = np.append(np.full(len(history) - 1, np.nan), 5.0)
    later = History.regular("month", history.dates, {"NEW": just_begun, **stations})
    paths = forecast(name, usual_weights(name), later)
    assert paths.shape == (3, HORIZON) and np.isfinite(paths[1:]).all()


@every_model
def test_a_station_that_never_moves_is_forecast_to_stay(name):
    history = history_of()
    still = History.regular("month", history.dates, {"A": np.full(36, 12.0)}, history.drivers)
    np.testing.assert_allclose(forecast(name, fit(name, still), still), 12.0, atol=0.1)


@every_model
@pytest.mark.parametrize("step", ["week", "day"])
def test_it_works_at_every_step(name, step):
    history = history_of(step)[: 70 if REGISTRY[name].trained else None]
    assert np.isfinite(forecast(name, fit(name, history), history)).all()


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.parametrize("periods", [1, 3])
def test_too_short_a_history_gives_empty_weights(name, periods):
    assert fit(name, history_of()[:periods]) == {}


def test_the_explanation_contract_covers_every_model_that_explains_itself():
    explaining = [
        name
        for name, entry in REGISTRY.items()
        if not entry.extra and type(built(name)).explain is not Forecaster.explain
    ]
    assert explaining == EXPLAINING


@pytest.mark.parametrize("name", EXPLAINING)
def test_an_explanation_gives_every_station_one_value_for_each_part_and_date(name):
    history = history_of()
    explained = built(name).explain(usual_weights(name), history)
    assert list(explained.columns) == EXPLANATION_COLUMNS
    assert np.isfinite(explained["value"]).all() and explained["value"].std() > 0
    latest = explained[explained["date"] == history.dates[-1]]
    counts = pd.crosstab(latest["station"], latest["part"])
    assert tuple(counts.index) == history.stations and counts.shape[1] > 1
    assert (counts == 1).all(axis=None)
