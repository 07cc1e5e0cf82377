import numpy as np
import pandas as pd
import pytest

from slopecast.models.evaluation.scoring import backtest_table
from slopecast.models.forecasters.registry import Model
from slopecast.models.forecasters.response.outlook import DriverOutlook
from slopecast.models.issuing.scenarios import COLUMNS, scenarios
from slopecast.models.record.drivers import GROUNDWATER, RAINFALL, RESERVOIR
from slopecast.models.record.record import Record
from slopecast.models.simulation.kinds import KINDS
from slopecast.models.simulation.synthetic import simulate

DAYS = pd.date_range("2026-04-01", "2026-09-30")
MONTHS = DAYS[DAYS.is_month_end]


@pytest.fixture(scope="module")
def spring():
    return simulate(end="2026-03-31").record()


def issued_rows(record, model="response"):
    forecasts = np.full((len(record), len(record.stations), 6, 5), np.nan)
    forecasts[-1] = Model(model).build().predictor({})(record.at(-1), 6)[..., None]
    return backtest_table(record, {"no_change": forecasts})


def run(record, model="response", **tables):
    """The table, the findings, and what each scenario adds at the first station."""
    issued = issued_rows(record, model)
    table, findings = scenarios(record, issued, tables)
    own = table[table["station"] == record.stations[0]]
    paths = own.pivot(index="scenario", columns="horizon", values="displacement_mm")
    return table, findings, paths - issued["displacement_mm"].to_numpy()[: paths.shape[1]]


def test_wet_and_fast_drawdown_add_movement_and_dry_takes_it_away(spring):
    table, findings, added = run(spring)
    assert table.dtypes.astype(str).to_dict() == COLUMNS and not findings
    assert len(table) == 3 * 3 * 6 and set(table["date"]) == set(MONTHS)
    assert added.loc["wet", 6] > 5 and added.loc["dry", 6] < -5
    assert added.loc["fast_drawdown", 2] > 5


def test_a_slope_measured_along_a_negative_axis_moves_further_that_way_when_wet():
    added = run(KINDS["stepwise, negative axis"].simulate().record())[2]
    assert added.loc["wet", 6] < 0 < added.loc["dry", 6]


def test_a_dry_outlook_never_sends_a_slope_uphill(spring):
    added = run(spring, "no_change", drought=pd.DataFrame({"date": DAYS, RAINFALL: 0.0}))[2]
    np.testing.assert_allclose(added.loc["drought"], 0, atol=1e-9)


def test_daily_rain_and_monthly_totals_are_the_same_outlook(spring):
    daily = pd.DataFrame({"date": DAYS, RAINFALL: 4.0})
    monthly = pd.DataFrame({"date": MONTHS, RAINFALL: 4.0 * MONTHS.day})
    _, findings, added = run(spring, daily=daily, monthly=monthly)
    assert not findings
    np.testing.assert_allclose(added.loc["daily"], added.loc["monthly"])


def test_rain_beyond_the_record_is_flagged_from_that_period_on(spring):
    storm = pd.DataFrame({"date": MONTHS, RAINFALL: [50, 50, 2000, 50, 50, 50.0]})
    table, [finding], _ = run(spring, storm=storm)
    own = table.query("scenario == 'storm' and station == 'SYN-1'")
    assert own["outside_training"].tolist() == [False, False, True, True, True, True]
    assert "2000.0 mm" in finding.message and own["note"].iloc[-1] == finding.message


def test_a_drawdown_faster_than_any_before_is_flagged_though_its_levels_are_not_new(spring):
    low = spring.at(-1).drivers[RESERVOIR].min() + 0.5
    plan = pd.DataFrame({"date": DAYS[[0, -1]], RESERVOIR: low})
    [finding] = run(spring, plan=plan)[1]
    assert "fall in one period" in finding.message


def test_a_level_goes_on_from_where_its_plan_ends_and_groundwater_follows_rain(spring):
    usual = DriverOutlook.usual(spring.at(-1), 6)
    held = usual.with_plan({RESERVOIR: np.array([170, 170, *[np.nan] * 4])})
    np.testing.assert_allclose(held.futures[RESERVOIR][:, :2], 170)
    np.testing.assert_allclose(
        np.diff(held.futures[RESERVOIR][:, 1:]), np.diff(usual.futures[RESERVOIR][:, 1:])
    )
    wet = usual.with_plan({RAINFALL: usual.futures[RAINFALL] + 100})
    assert (wet.futures[GROUNDWATER] - usual.futures[GROUNDWATER])[:, 1:].min() > 0.3


def test_plans_that_are_short_or_out_of_date_say_so(spring):
    short = pd.DataFrame({"date": DAYS[:75], RAINFALL: 2.0})
    old = short.assign(date=short["date"] - pd.DateOffset(years=1))
    _, findings, added = run(spring, short=short, old=old)
    assert [finding.check for finding in findings] == ["partial scenario", "unusable scenario"]
    assert "4 of the 6 periods" in findings[0].message
    assert "short" in added.index and "old" not in added.index


def test_a_site_without_drivers_has_no_scenarios(spring):
    bare = Record(spring.step, spring.readings, spring.drivers[["date"]])
    table, [finding], _ = run(bare, plan=pd.DataFrame({"date": DAYS, RAINFALL: 1.0}))
    assert table.empty and list(table) == list(COLUMNS) and "`plan`" in finding.message
