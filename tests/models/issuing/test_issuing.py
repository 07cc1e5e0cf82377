import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from issued_helpers import issued_from, members_of, record_of

from slopecast.models.evaluation.scoring import backtest_table
from slopecast.models.forecasters.registry import NAIVE_RULES
from slopecast.models.issuing.issue import issue
from slopecast.models.simulation.kinds import KINDS

NESTED = ["lower_95_mm", "lower_80_mm", "displacement_mm", "upper_80_mm", "upper_95_mm"]


@pytest.fixture(scope="module")
def backtest(record):
    return backtest_table(record, issued_from(record).forecasts)


def later_half(record, rows):
    rows = rows[rows["origin"] >= record.dates[len(record) // 2]].dropna(subset="observed_mm")
    return rows.assign(error=rows["displacement_mm"] - rows["observed_mm"])


def ratio_to_best_rule(cases):
    rmse = cases.pivot_table("error", "horizon", "model", lambda errors: np.mean(errors**2) ** 0.5)
    return (rmse["issued"] / rmse[list(NAIVE_RULES)].min(axis=1)).mean()


def test_it_beats_every_naive_rule_on_a_slope_with_seasons(record, backtest):
    assert ratio_to_best_rule(later_half(record, backtest)) < 0.9


def mean_ratio(kind, first_origin):
    ratios = []
    for seed in range(6):
        record = KINDS[kind].simulate(seed).record()
        cases = later_half(record, backtest_table(record, issued_from(record).forecasts))
        ratios.append(ratio_to_best_rule(cases[cases["origin"] >= first_origin]))
    return np.mean(ratios)


@pytest.mark.parametrize("kind", ["steady creep", "no season", "reactivated", "irregular surveys"])
def test_it_is_not_much_worse_than_the_best_naive_rule(kind):
    assert mean_ratio(kind, "2019") < 1.1


def test_it_recovers_within_a_year_when_a_slope_stabilises():
    assert mean_ratio("stabilised", "2023-11") < 1.25


def test_intervals_hold_and_follow_the_season(record, backtest):
    issued = later_half(record, backtest).query("model == 'issued'")
    assert 0.68 < issued["observed_mm"].between(*issued[NESTED[1::2]].T.to_numpy()).mean() < 0.92
    assert issued["observed_mm"].between(*issued[NESTED[::4]].T.to_numpy()).mean() > 0.9
    first = issued[issued["horizon"] == 1]
    by_month = first[NESTED].sub(first["displacement_mm"], axis=0).groupby(first["date"].dt.month)
    january, august = by_month.mean().loc[[1, 8]].itertuples()
    assert august.upper_95_mm > 1.5 * january.upper_95_mm
    assert august.upper_95_mm > -august.lower_95_mm


def test_weights_and_intervals_use_no_later_outcome(record):
    origin, members = 40, members_of(record)
    then = issue(record.until(origin), {name: each[: origin + 1] for name, each in members.items()})
    np.testing.assert_allclose(
        issue(record, members).forecasts["issued"][: origin + 1], then.forecasts["issued"]
    )


def test_weight_moves_to_the_member_that_suits_a_new_regime():
    noise = np.random.default_rng(0).normal(0, 0.5, 72)
    record = record_of(np.minimum(np.arange(72), 36) * 20 + noise)

    def leader(record):
        weights = issued_from(record, ["no_change", "drift"]).weights
        np.testing.assert_allclose(weights.groupby("horizon")["weight"].sum(), 1)
        return weights.groupby("model")["weight"].mean().idxmax()

    assert (leader(record.until(35)), leader(record)) == ("drift", "no_change")


def test_a_short_history_falls_back_and_says_so():
    issued = issued_from(record_of([0, 10, 21, 30]))
    (finding,) = issued.findings
    assert finding.severity == "warning" and "without seasonal_mean, response" in finding.message
    assert 30 < issued.forecasts["issued"][-1, 0, 0, 0] < 45


@settings(max_examples=15)
@given(st.lists(st.floats(-50, 500) | st.just(np.nan), min_size=2, max_size=16))
def test_bounds_never_cross_whatever_the_readings(steps_mm):
    levels = np.where(np.isnan(steps_mm), np.nan, np.nancumsum(steps_mm))
    record = record_of([0, 0, *levels])
    rows = backtest_table(record, issued_from(record).forecasts)
    assert len(rows) and (np.diff(rows[NESTED]) >= -1e-9).all()
