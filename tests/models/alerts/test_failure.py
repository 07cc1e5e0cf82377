from functools import partial

import numpy as np
import pytest

from slopecast.models.alerts.failure import failure_days
from slopecast.models.alerts.station import replay
from slopecast.models.simulation.run_ups import exponential_mm, failing_mm, noise_mm

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPES = [partial(failing_mm, power=power) for power in (0.75, 1, 1.5, 2)]
DAYS = np.arange(0.5, 260)


def window_at(reading, moved_mm):
    return failure_days(DAYS, moved_mm[:, None], np.array([reading]), np.zeros(1))[0]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_clean_run_up_is_timed_closely(shape):
    earliest, likeliest, latest = window_at(254, shape(DAYS, 200, 260, 2.0))
    assert 2 < earliest <= 5.5 <= latest < 20
    assert likeliest == pytest.approx(5.5, rel=0.35)


def test_an_exponential_run_up_may_fail_at_any_time():
    earliest, likeliest, latest = window_at(254, exponential_mm(DAYS, 200, 260, 1.0, 200))
    assert (earliest, np.isfinite(likeliest), np.isnan(latest)) == (0, True, True)


@pytest.mark.parametrize("moved_mm", [30 * DAYS, 300 * np.sqrt(DAYS)])
def test_steady_or_slowing_movement_has_no_window(moved_mm):
    assert np.isnan(window_at(254, moved_mm)).all()


def test_steps_that_double_for_six_days_have_a_window():
    steps = np.append(np.full(100, 0.5), 4 * 2.0 ** np.arange(6))
    moved_mm = np.cumsum(steps) + noise_mm(DAYS[:106], "white", 0.3, 0)
    assert replay(DAYS[:106] * 86_400, moved_mm)["failure_likeliest"].tail(3).notna().all()


@pytest.mark.parametrize("shape", [*SHAPES, partial(exponential_mm, final=200)])
def test_most_windows_hold_the_failure(shape):
    held = []
    for seed in range(200, 205):
        moved_mm = shape(DAYS, 200, 260, 1.0) + noise_mm(DAYS, "white", 1, seed)
        windows = replay((DAYS - 260) * 86_400, moved_mm).dropna(subset="failure_earliest")
        assert len(windows)
        held += list((windows["failure_earliest"] <= 0) & ~(windows["failure_latest"] < 0))
    assert np.mean(held) >= 0.8
