import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecast.models.record.screening import ACCEPTED, DROPOUT, EXCLUDED, HELD, SPIKE, screen


def creeping(count=30, seed=0, rate=8.0):
    return 500 + rate * np.arange(count) + np.random.default_rng(seed).normal(0, 3, count)


def table(levels, **columns):
    dates = pd.date_range("2020-01-31", periods=len(levels), freq="ME")
    return pd.DataFrame({"date": dates, "station": "A", "displacement_mm": levels, **columns})


def rejected(levels):
    status = screen(table(levels))[0]["status"]
    return status[status != ACCEPTED].to_dict()


def test_a_pasted_row_is_held_and_the_next_is_accepted():
    levels = creeping()
    levels[20] -= 600
    assert rejected(levels) == {20: HELD}


def test_a_jump_forward_is_never_discarded_on_its_own_evidence():
    levels = creeping()
    levels[20:] += 1000
    assert rejected(levels) == rejected(levels[:21]) == {}


def test_a_mistyped_high_reading_is_overturned_by_the_next_two():
    levels = creeping()
    levels[20] += 1000
    assert rejected(levels[:22]) == {21: HELD}
    assert rejected(levels[:23]) == rejected(levels) == {20: SPIKE}


def test_two_pasted_rows_do_not_become_a_fall_and_a_leap():
    levels = creeping()
    levels[20:22] -= 600
    assert rejected(levels) == {20: SPIKE, 21: SPIKE}


def test_a_lasting_drop_is_accepted_as_an_offset():
    levels = creeping()
    levels[20:] -= 600
    readings, findings = screen(table(levels))
    assert (readings["status"] == ACCEPTED).all()
    assert readings.index[readings["after_offset"]].tolist() == [20]
    assert [finding.check for finding in findings] == ["suspected offset"]


def test_after_a_reset_to_zero_a_jump_forward_still_counts():
    levels = creeping(60)
    levels[20:] -= levels[20] - 1
    levels[59] += 400
    assert rejected(levels) == {}


def test_a_station_that_counts_negative_keeps_its_jumps():
    levels = -creeping(60)
    levels[50:] -= 400
    levels[55] += 600
    assert rejected(levels) == {55: HELD}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("length", [1, 4, 25])
def test_a_dropout_of_any_length_is_set_aside_from_its_first_reading(sign, length):
    levels = sign * creeping(60)
    levels[20 : 20 + length] = 0
    dropped = dict.fromkeys(range(20, 20 + length), DROPOUT)
    assert rejected(levels) == rejected(levels[: 20 + length]) == dropped


@pytest.mark.parametrize("frozen_at", [120.0, 4095.0])
def test_a_logger_that_freezes_off_its_line_is_overturned_when_it_returns(frozen_at):
    levels = creeping(60)
    levels[20:40] = frozen_at
    assert list(rejected(levels)) == list(range(20, 40))


def test_zero_is_a_reading_where_the_station_stands_near_it():
    levels = np.random.default_rng(0).normal(0, 2, 200).round()
    assert (levels == 0).sum() > 20
    assert len(rejected(levels)) <= 1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("oriented", [False, True])
def test_sustained_movement_against_an_old_drift_is_held_for_one_reading_at_most(sign, oriented):
    levels = sign * np.append(-np.arange(66.0), -65 + np.cumsum(40 * 2 ** np.arange(6)))
    for count in range(68, 73):
        readings = screen(table(levels[:count], oriented=oriented))[0]
        assert (readings["status"] == ACCEPTED).all()
        assert not readings["after_offset"].any()


def test_a_jump_down_the_declared_slope_is_never_held():
    levels = np.append(-10 * np.arange(40.0), -190)
    assert rejected(levels) == {40: HELD}
    assert (screen(table(levels, oriented=True))[0]["status"] == ACCEPTED).all()


@given(st.integers(0, 999))
def test_no_hold_lasts_longer_than_three_readings(seed):
    levels = creeping(40, seed)
    levels[20:] = np.random.default_rng(seed).uniform(-5000, 400, 20)
    for count in range(24, 41, 4):
        assert (screen(table(levels[:count]))[0]["status"].tail(4) != HELD).any()


def test_declared_exclusions_and_resets_are_kept_to():
    levels, rows = creeping(), np.arange(30)
    levels[5] += 1000
    readings, findings = screen(
        table(levels, set_aside=np.where(rows == 5, EXCLUDED, None), reset=rows == 9)
    )
    assert readings["status"][readings["status"] != ACCEPTED].to_dict() == {5: EXCLUDED}
    assert readings.index[readings["after_offset"]].tolist() == [9]
    assert findings == []


@given(st.integers(0, 999), st.integers(0, 27), st.sampled_from([-1000, 1000]))
def test_one_typo_never_locks_out_the_readings_after_it(seed, row, error):
    levels = creeping(seed=seed)
    levels[row] += error
    assert set(rejected(levels)) <= {row}


@given(st.integers(0, 999), st.lists(st.tuples(st.integers(0, 29), st.integers(-900, 900))))
def test_the_spans_equal_the_verdicts_that_were_given_at_the_time(seed, errors):
    levels = creeping(seed=seed)
    for row, error in errors[:6]:
        levels[row] += error
    final = screen(table(levels))[0]
    for count in range(1, 31, 3):
        now = final["date"][count - 1]
        counted = (final["accepted_from"] <= now) & ~(final["accepted_until"] <= now)
        then = screen(table(levels[:count]))[0]
        assert counted[:count].tolist() == (then["status"] == ACCEPTED).tolist()


@pytest.mark.parametrize("noise_mm", [0.1, 3, 15])
def test_noise_alone_is_not_held(noise_mm):
    levels = np.random.default_rng(1).normal(0, noise_mm, 600)
    assert rejected(levels) == {}
