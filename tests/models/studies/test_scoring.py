from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from slopecast.models.record.history import History
from slopecast.models.studies.scoring import (
    diebold_mariano,
    look_ahead_table,
    naive_predictors,
    rolling_forecasts,
    score_table,
    significance_table,
    verdict_table,
)


def cases(protocol, model, errors, seed=None):
    observed = 10.0 * np.arange(len(errors))
    values = {"date": range(len(errors)), "observed_mm": observed, "forecast_mm": observed + errors}
    return pd.DataFrame(values).assign(protocol=protocol, model=model, seed=seed)


def test_scores_skill_and_look_ahead_by_hand():
    forecasts = pd.concat(
        [
            cases("retrospective", "net", [1, -1, 1], seed=1),
            cases("operational", "net", [4, -4, 4], seed=1),
            cases("operational", "no_change", [8, 8, 8]),
        ]
    )
    scored = score_table(forecasts)
    row = scored.iloc[1]
    assert row[["cases", "rmse_mm", "mae_mm", "skill"]].tolist() == [3, 4, 4, 0.5]
    assert row["r2"] == pytest.approx(1 - 48 / 200)
    assert np.isnan(scored["skill"][0])
    assert look_ahead_table(scored).rows.set_index("model")["hidden_share"]["net"] == 0.75


def test_a_verdict_that_changes_with_the_seed_is_open():
    errors = {"net": (2, 4), "weak": (3, 5), "close": (3, 3), "strong": (1, 3)}
    forecasts = [
        cases("operational", model, [error] * 3, seed)
        for model, by_seed in errors.items()
        for seed, error in enumerate(by_seed)
    ]
    forecasts += [
        cases("operational", "no_change", [9] * 3),
        cases("operational", "drift", [3] * 3),
    ]
    rows = verdict_table(score_table(pd.concat(forecasts)), "net").rows.set_index("rival")
    expected = {"weak": "better", "close": "open", "strong": "not better", "drift": "open"}
    assert rows["verdict"].to_dict() == expected
    assert rows.loc["close", ["mean_rmse_mm", "seeds", "wins"]].tolist() == [3, 2, 1]


def test_one_step_diebold_mariano_is_a_paired_t_test():
    first, second = np.random.default_rng(0).normal(0, [[1], [2]], (2, 12))
    expected = ttest_1samp(first**2 - second**2, 0)
    assert diebold_mariano(first, second) == pytest.approx((expected.statistic, expected.pvalue))


def test_diebold_mariano_gives_no_verdict_without_evidence():
    errors = np.arange(10.0)
    assert np.isnan(diebold_mariano(errors, errors)).all()
    assert np.isnan(diebold_mariano(errors[:4], errors[:4] + 1)).all()


def test_significance_uses_operational_readings_only():
    errors = np.array([1, 2, np.nan, 1, 3, 2, 1])
    forecasts = pd.concat(
        [
            cases("retrospective", "net", 100 * errors, seed=1),
            cases("operational", "net", errors, seed=1),
            cases("operational", "drift", errors + 5),
        ]
    )
    (row,) = significance_table(forecasts, "net").rows.itertuples()
    assert (row.rival, row.cases) == ("drift", 6)
    assert row.statistic < 0
    assert row.p_value < 0.01


def test_rolling_forecasts_stop_with_the_record_and_are_not_scored_across_an_offset():
    dates = np.datetime64("2020-01-01") + np.arange(5)
    truth = History.regular("day", dates, {"A": np.array([0.0, 1, 2, -50, -49])})
    truth = replace(truth, after_offset=(np.arange(5) == 3)[:, None])
    predict = naive_predictors()["no_change"]
    table = rolling_forecasts(predict, lambda origin: truth[: origin + 1], [1, 3], truth, horizon=2)
    np.testing.assert_array_equal(table["observed_mm"], [2, np.nan, -49])
    assert table["forecast_mm"].tolist() == [1, 1, -50]
    assert table["date"].dt.day.tolist() == [3, 4, 5]
