import numpy as np
import pandas as pd
import pytest
from alert_cases import alerts_of, creep, series
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecast.models.alerts.levels import velocity_class
from slopecast.models.alerts.station import replay
from slopecast.models.alerts.table import failure_windows
from slopecast.models.simulation.run_ups import failing_mm, noise_mm, readings_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@settings(max_examples=8)
@given(
    st.integers(0, 10_000),
    st.sampled_from([("month", 30), ("month", 6), ("week", 2), ("day", 0.4)]),
)
def test_a_row_is_what_the_record_cut_at_its_period_gives(seed, cadence):
    step, interval_days = cadence
    random, tables = np.random.default_rng(seed), []
    for station in "AB":
        days = np.cumsum(random.choice([0.8, 1, 1, 1, 1.2, 5], 50) * interval_days)
        moved = np.cumsum(random.normal(3, 1, 50) * np.exp(random.normal(0.05, 0.3, 50).cumsum()))
        spikes = random.choice([0, 900, -900], 50, p=[0.88, 0.08, 0.04])
        resets = np.cumsum(random.random(50) < 0.03) * -2000
        tables.append(readings_table(days, moved + spikes + resets, station))
    readings = pd.concat(tables)
    whole = alerts_of(readings, step=step)

    for end in random.choice(whole["date"].unique()[:-1], 3):
        known = readings[readings["date"] < end + pd.Timedelta(days=1)]
        cut = alerts_of(known, step=step, clock=end)
        pd.testing.assert_frame_equal(cut, whole[whole["date"] <= end].reset_index(drop=True))


def test_a_spike_keeps_its_own_period_and_then_stops_counting():
    clean = series([*creep(30), 400])
    spiked = clean.copy()
    spiked.loc[20, "displacement_mm"] += 2000
    levels = alerts_of(spiked)["level"]
    assert list(levels[19:24]) == ["normal", "alarm", "alarm", "normal", "normal"]
    # Had the spike stayed in the station's past, 400 mm would be nothing new.
    assert levels.iloc[-1] == "alarm"


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    ("step_mm", "level"), [(11, "normal"), (30, "watch"), (80, "warning"), (400, "alarm")]
)
def test_a_survey_is_judged_against_the_stations_past(step_mm, level, direction):
    alerts = alerts_of(series(direction * np.array([*creep(48), step_mm])))
    assert list(alerts["level"]) == ["unknown"] * 3 + ["normal"] * 45 + [level]
    last = alerts.iloc[-1]
    assert last["velocity_mm_per_day"] == pytest.approx(direction * step_mm / 31)
    assert last["tangential_angle_deg"] == pytest.approx(np.degrees(np.arctan(step_mm / 10)), abs=2)


def test_a_step_that_comes_every_year_is_only_watched():
    year = np.array([0, 0, 0, 0, 20, 150, 220, 40, 0, 0, 0, 0])
    alerts = alerts_of(series(np.tile(year, 5) + creep(60, 3)))
    assert "alarm" not in set(alerts["level"])
    alerts = alerts[24:]  # Only by its second time is the step known to recur.
    assert set(alerts["level"]) == {"normal", "watch"}
    assert (alerts["level"][alerts["date"].dt.month == 7] == "watch").all()


def test_a_jump_in_dense_readings_warns_until_something_confirms_it():
    def last(*steps_mm):
        tables = [series(each, name, "D") for name, each in zip("AB", steps_mm, strict=False)]
        return alerts_of(*tables, step="day").query("station == 'A'").iloc[-1]

    quiet = creep(100, 0.3)
    assert tuple(last([*quiet, 200], [*quiet, 0])[["level", "rule"]]) == ("warning", "jump")
    assert last([*quiet, 200, 200])["level"] == "alarm"
    assert last([*quiet, 200, 0.3, 1, -0.4])["level"] in ("normal", "watch")
    agreed = last([*quiet, 200], [*quiet, 150])
    assert agreed["level"] == "alarm"
    assert "Confirmed by B" in agreed["reason"]


def test_a_period_keeps_the_highest_level_of_its_readings():
    steps = [*creep(120, 0.3), 60, 90, *creep(20, 0.3)]
    last = alerts_of(series(steps, every="D", start="2020-01-01")).iloc[-1]
    assert (last["date"], last["level"]) == (pd.Timestamp("2020-05-31"), "alarm")
    assert "That was on 2020-05-01" in last["reason"]


def test_missing_and_stale_readings_are_unknown():
    alerts = alerts_of(series(creep(20), "A"), series(creep(15), "B").drop(index=8))
    unknown = alerts.query("station == 'B'").reset_index().query("level == 'unknown'")
    assert list(unknown.index) == [0, 1, 2, 8, 15, 16, 17, 18, 19]
    assert unknown["reason"].iloc[-1] == "No reading since 2021-03-31. Its last level was normal."
    assert unknown["velocity_mm_per_day"].isna().all()


def test_a_logger_that_stops_within_a_period_is_not_normal():
    logger = series(creep(65, 0.3), every="D", start="2020-01-01")
    assert list(alerts_of(logger, clock="2020-03-31")["level"][1:]) == ["normal", "unknown"]


def test_a_level_lasts_until_the_next_reading_is_due():
    early, late = series(creep(13), "A", "MS"), series(creep(13), "B", "ME")
    assert list(alerts_of(early, late).groupby("station")["level"].last()) == ["normal"] * 2


def test_a_reset_is_no_movement_and_neither_a_warning_nor_an_acceleration_ends_with_it():
    readings = series([*creep(24), 30, 60, -1000, 120, 240, 480])
    levels = alerts_of(readings.assign(reset=readings.index == 26))["level"]
    assert levels[26] == levels[25] == "warning"
    assert levels.iloc[-1] == "alarm"
    forward = series([*creep(24), 5000, 10])
    levels = alerts_of(forward.assign(reset=forward.index == 24))["level"]
    assert list(levels[-2:]) == ["unknown", "normal"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_shortest_records_are_unknown(count):
    assert list(alerts_of(series(creep(count)))["level"]) == ["unknown"] * count


def test_fast_movement_is_not_hidden_by_a_short_record():
    assert alerts_of(series([0, 300]))["level"].iloc[-1] == "watch"
    assert alerts_of(series([0, 900]))["level"].iloc[-1] == "warning"


def test_the_engineers_thresholds_replace_the_derived_ones():
    alerts = alerts_of(series([0, 10, 40, 70, 200, 10]), thresholds_mm_per_day=(1, 2, 5))
    assert list(alerts["level"]) == ["unknown", "normal", "watch", "warning", "alarm", "normal"]
    assert "the engineer's alarm threshold of 5.0 mm/day" in alerts["reason"][4]


@pytest.mark.parametrize("kind", ["white", "drifting", "thermal", "rounded"])
@pytest.mark.parametrize(("interval_days", "step"), [(1, "week"), (1 / 24, "day")])
def test_noise_raises_no_alarm(kind, interval_days, step):
    days = np.arange(2000) * interval_days
    levels = alerts_of(readings_table(days, noise_mm(days, kind, 2, seed=101)), step=step)["level"]
    assert "alarm" not in set(levels)
    assert (levels == "normal").mean() > 0.93


@pytest.mark.parametrize("seed", [101, 102, 103])
def test_a_failing_slope_is_caught_and_its_failure_timed(seed):
    days = np.arange(0.5, 400)
    moved = failing_mm(days, 300, 400, 1.0, power=1) + noise_mm(days, "white", 1, seed)
    levels = replay(days * 86_400, moved)
    assert (levels["level"].tail(7) == "alarm").all()
    assert set(levels["level"][10:300]) <= {"normal", "watch"}
    window = levels.iloc[-5][["failure_earliest", "failure_latest"]] / 86_400
    assert 395 < window.iloc[0] <= 400 <= window.iloc[1] < 415


def test_monthly_readings_never_give_a_failure_date():
    days = np.arange(10, 1500, 30.4)
    alerts = alerts_of(readings_table(days, failing_mm(days, 700, 1510, 1.0, power=1)))
    assert alerts["level"].iloc[-1] == "alarm"
    assert failure_windows(alerts).empty


def test_replay_takes_datetimes_in_any_order_and_drops_blanks():
    readings = series([*creep(24), 400]).assign(
        date=lambda table: table["date"].dt.tz_localize("Asia/Shanghai")
    )
    readings.loc[5, "displacement_mm"] = np.nan
    levels = replay(readings["date"][::-1], readings["displacement_mm"][::-1])
    assert len(levels) == 24
    assert levels["level"].iloc[-1] == "alarm"


def test_velocity_classes():
    mm_per_s = np.array([1e-7, 1e-6, -1e-4, 1e-2, 1, 100, 1e4, np.nan])
    assert list(velocity_class(mm_per_s * 86_400)) == [
        "extremely slow", "very slow", "slow", "moderate", "rapid", "very rapid",
        "extremely rapid", None,
    ]  # fmt: skip
