"""A slope that moves 10 mm a month, whose instrument is reset to zero in month 22."""

import numpy as np
import pandas as pd
import pytest
from issued_helpers import issued_from, record_of

from slopecast.models.evaluation.scoring import FORECAST_COLUMNS, backtest_table, metrics_table
from slopecast.models.issuing.verification import verification_table
from slopecast.models.studies.scoring import naive_predictors, rolling_forecasts

BEFORE, AFTER = list(range(500, 720, 10)), list(range(0, 140, 10))


def backtest_of(record):
    return backtest_table(record, issued_from(record, ["no_change", "drift"]).forecasts)


def verified(record, forecasts):
    return verification_table(record, forecasts[FORECAST_COLUMNS].assign(revision=1))


@pytest.fixture(scope="module")
def reset():
    return record_of([*BEFORE, *AFTER])


def test_an_offset_leaves_the_scores_of_a_steady_slope_exact(reset):
    scores = metrics_table(backtest_of(reset)).set_index(["model", "horizon"])
    np.testing.assert_allclose(scores.loc["no_change", "rmse_mm"][:3], [10, 20, 30], rtol=0.15)
    assert scores.loc["drift", "rmse_mm"].max() < 1
    assert scores.loc["drift", "skill"].min() > 0.95


def test_every_scorer_leaves_out_the_same_cases(reset):
    backtest = backtest_of(reset)
    rows = backtest.query("model == 'issued' and date <= origin.max()")
    # The reset is held at first, so these origins lie after it and still start before it.
    assert ((rows["origin"] >= reset.dates[22]) & (rows["origin_mm"] >= 500)).any()
    crosses = (rows["origin_mm"] >= 500) & (rows["date"] >= reset.dates[22])
    assert rows["observed_mm"].isna().tolist() == crosses.tolist()

    predict = naive_predictors()["no_change"]
    study = rolling_forecasts(predict, reset.at, range(1, len(reset)), reset.at(-1), 6)
    for table in study, verified(reset, backtest).query("date <= origin.max()"):
        np.testing.assert_array_equal(table["observed_mm"], rows["observed_mm"])


def test_an_offset_among_readings_that_arrived_late_is_not_scored():
    steady = 10.0 * np.arange(36)
    at_issue = record_of([*BEFORE[:20], np.nan, np.nan], steady[:22])
    forecasts = backtest_of(at_issue).query("origin == origin.max()")
    later = record_of([*BEFORE[:20], 0, *range(10, 160, 10)], steady)
    table = verified(later, forecasts)
    assert table.groupby("station")["observed_mm"].count().to_dict() == {"A": 0, "B": 6}


def test_the_last_reading_at_each_origin_is_that_of_its_history():
    record = record_of([*BEFORE[:15], 5000, *BEFORE[16:], np.nan, *AFTER])
    expected = [np.nanmax(record.at(origin).reading_day) for origin in range(len(record))]
    pd.testing.assert_series_equal(pd.Series(record.last_reading_day[:, 0]), pd.Series(expected))
