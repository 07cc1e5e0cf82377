"""Levels that are worth reading, whatever the station's past and the size of its site."""

import numpy as np
import pandas as pd
import pytest
from alert_cases import alerts_of, creep, forecasts_of, series

from slopecast.models.alerts.outlook import enrich
from slopecast.models.alerts.status import site_levels
from slopecast.models.simulation.run_ups import changing_creep_mm, noise_mm, readings_table

HIGH = ["warning", "alarm"]


def daily_levels(steps_mm):
    return alerts_of(series(steps_mm, every="D"), step="day")["level"]


@pytest.mark.parametrize("surge_mm", [15, 150])
def test_an_earlier_surge_does_not_hide_the_next(surge_mm):
    steps = np.array(creep(900, 0.2))
    steps[200:230] += surge_mm
    steps[890:] += 15
    assert (daily_levels(steps).tail(7) == "alarm").all()


def test_dangerous_speed_warns_on_a_slope_that_is_faster_every_year():
    steps = np.array(creep(1500, 0.2))
    for start in range(100, 1400, 365):
        steps[start : start + 60] += 200
    steps[1490:] += 23
    assert daily_levels(steps).tail(8).isin(HIGH).all()


def test_dangerous_speed_warns_where_it_is_all_that_the_station_has_known():
    assert daily_levels(creep(200, 40)).tail(190).isin(HIGH).all()


def test_a_level_falls_only_when_the_slope_slows():
    levels = daily_levels([*creep(200, 0.2), *creep(400, 15), *creep(40, 0.2)])
    assert (levels[205:600] == "alarm").all()
    assert not levels.tail(7).isin(HIGH).any()


@pytest.mark.parametrize("seed", range(300, 304))
def test_creep_that_changes_pace_is_seldom_above_normal(seed):
    days = np.arange(1000.0)
    moved_mm = changing_creep_mm(days, seed) + noise_mm(days, "white", 0.5, seed)
    levels = alerts_of(readings_table(days, moved_mm), step="day")["level"][3:]
    assert (levels != "normal").mean() < 0.1


def test_a_large_site_is_normal_until_one_station_accelerates():
    random = np.random.default_rng(5)
    steps = np.diff(random.normal(0, 3, (150, 41))) + 1
    steps[7, -3:] += [30, 60, 120]
    alerts = alerts_of(*(series(row, f"P{number}") for number, row in enumerate(steps)))
    levels = site_levels(enrich(alerts, forecasts_of(alerts, 1, 4), "month"))["level"]
    assert (levels[3:-3] == "normal").mean() >= 0.9
    assert levels.iloc[-1] in HIGH


def test_a_station_that_turns_is_judged_on_its_whole_vector_and_says_where_it_heads():
    north = series(creep(120, 0.5), every="D")
    east_mm = np.cumsum([*creep(112, 0, seed=1), *(3 * 1.5 ** np.arange(8))])
    readings = north.assign(north_mm=north["displacement_mm"], east_mm=east_mm)
    last = alerts_of(readings, step="week").iloc[-1]
    assert last["level"] == "alarm"
    assert last["direction_deg"] == pytest.approx(90, abs=5)
    assert "It has turned by" in last["reason"]
    assert set(alerts_of(pd.DataFrame(north), step="week")["level"][1:]) == {"normal"}


RUN_UP = [*creep(200, 0.5), 4, 8, 16, 32, 64]
JITTER = list(np.diff(np.random.default_rng(0).normal(0, 0.01, 21)))


@pytest.mark.parametrize(
    "after",
    [JITTER, [-sum(RUN_UP), *JITTER], [-119, *JITTER], [-8], [0.3, 128, 0.4, 256, 0.2]],
    ids=["pinned", "snapped", "sprung back", "one reversal", "stick-slip"],
)
def test_an_alarm_outlasts_what_is_no_slowing(after):
    assert (daily_levels([*RUN_UP, *after])[len(RUN_UP) - 1 :] == "alarm").all()


def test_a_check_reading_minutes_later_does_not_end_an_alarm():
    surveys = series([*creep(36), 30, 80, 200, 600, 2000, -3])
    surveys.loc[41, "date"] = surveys["date"][40] + pd.Timedelta(minutes=14)
    assert alerts_of(surveys, clock="2023-08-31")["level"].iloc[-1] == "alarm"


def test_the_ticks_of_a_coarse_instrument_raise_nothing():
    ticks = np.diff(np.round(np.arange(401) / 100) * 10)
    assert not daily_levels(ticks).isin(["watch", *HIGH]).any()


def test_a_sharp_run_up_against_an_old_drift_warns_at_its_second_reading():
    assert daily_levels([*creep(200, 0.5), -20, -100]).iloc[-1] in HIGH


def test_one_component_that_drops_to_zero_is_a_dropout():
    readings = series(creep(120, 0.5), every="D")
    up_mm = np.append(-readings["displacement_mm"][:110], np.zeros(10))
    readings = readings.assign(east_mm=readings["displacement_mm"], north_mm=0.0, up_mm=up_mm)
    assert set(alerts_of(readings, step="day", clock="2020-05-29")["level"].tail(10)) == {"unknown"}


def test_a_coarse_instrument_that_flickers_shows_that_the_slope_has_stopped():
    flicker = np.diff(np.round(np.random.default_rng(3).normal(0, 1 / 3, 161)) * 6)
    levels = daily_levels([*flicker[:100], 24, 24, 24, *flicker[100:]])
    assert levels[102] in HIGH
    assert not levels.tail(30).isin(HIGH).any()


def test_a_warning_across_a_gap_falls_though_single_readings_are_too_noisy_to_tell():
    readings = series([*creep(200, 0.1), *creep(30, 5), *creep(60, 0.1, seed=1)], every="D")
    levels = alerts_of(readings.drop(index=range(200, 229)), step="day")
    assert levels["level"][229] in HIGH
    assert not levels["level"].tail(30).isin(HIGH).any()
