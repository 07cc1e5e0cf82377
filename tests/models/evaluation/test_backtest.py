import numpy as np
import pandas as pd
import pytest

from slopecast.models.evaluation.backtest import blocks
from slopecast.models.evaluation.scoring import metrics_table
from slopecast.models.forecasters.registry import Model
from slopecast.models.record.history import History
from slopecast.models.simulation.synthetic import simulate


def history(levels):
    dates = pd.date_range("2020-01-31", periods=len(levels), freq="ME").to_numpy()
    return History.regular("month", dates, {"A": np.array(levels, dtype=float)})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("no_change", [78, 78]),
        ("last_increment", [90, 102]),
        ("drift", [84.5, 91]),
        ("seasonal", [79, 81]),
    ],
)
def test_the_naive_rules_by_hand(name, expected):
    predict = Model(name).build().predictor({})
    np.testing.assert_allclose(predict(history(np.cumsum(range(13))), 2), [expected])


def test_an_origin_with_no_reading_is_forecast_from_the_last_one():
    predict = Model("last_increment").build().predictor({})
    np.testing.assert_allclose(predict(history([0, 10, np.nan]), 2), [[30, 40]])


def test_arima_forecasts_as_statsmodels_does():
    from statsmodels.tsa.arima.model import ARIMA

    process = ARIMA(np.zeros(1), order=(1, 0, 1), trend="c")
    increments = process.simulate([5, 0.7, 0.4, 1], 200, rng=np.random.default_rng(0))
    weights = {"A/drift": np.array([5.0]), "A/ar": np.array([1, -0.7]), "A/ma": np.array([1, 0.4])}
    past = history(np.cumsum(increments))
    expected = process.clone(increments).filter([5, 0.7, 0.4, 1]).forecast(4)
    forecast = Model("arima").build().predictor(weights)(past, 4)
    np.testing.assert_allclose(forecast[0], increments.sum() + np.cumsum(expected))


@pytest.mark.parametrize("step", ["month", "week"])
def test_refits_are_anchored_to_the_calendar(step):
    record = simulate(years=4, step=step).record()
    starts = [block.start for block in blocks(record, Model("arima"))]
    later = pd.DatetimeIndex(record.dates[starts[1:]])
    assert len(later) >= 3
    assert ((later.month == 12) & (later.day >= 25)).all()
    shorter = blocks(record.until(len(record) - 5), Model("arima"))
    assert [block.start for block in shorter] == starts[:-1]


def test_metrics_by_hand():
    rows = {
        "station": "A",
        "model": "m",
        "horizon": 1,
        "displacement_mm": [13.0, 16, 99],
        "observed_mm": [10, 20, np.nan],
        "origin_mm": [4, 12, 20],
        "lower_80_mm": 9,
        "upper_80_mm": 15,
        "lower_95_mm": 0,
        "upper_95_mm": 30,
    }
    scores = metrics_table(pd.DataFrame(rows)).iloc[0]
    expected = {"cases": 2, "rmse_mm": 12.5**0.5, "mae_mm": 3.5, "r2": 0.5, "skill": 0.5}
    expected |= {"coverage_80": 0.5, "coverage_95": 1}
    assert scores[list(expected)].to_dict() == pytest.approx(expected)
