import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecast.models.record.ndvi_matching import continue_series, match_sensors

MONTHS = pd.date_range("2025-01-31", periods=36, freq="ME", unit="us")
SEASONS = 0.55 + 0.25 * np.sin(np.arange(36) * np.pi / 6)


def series(ndvi, valid_fraction=1.0):
    return pd.DataFrame({"ndvi": ndvi, "valid_fraction": valid_fraction}, MONTHS[: len(ndvi)])


def test_a_linear_difference_is_removed_and_cloudy_months_do_not_count():
    successor = series(1.25 * SEASONS - 0.1)
    successor.iloc[3] = 0.1, 0.2
    months, match = continue_series(series(SEASONS[:25]), successor, MONTHS[25:])
    assert list(months["ndvi"]) == pytest.approx(SEASONS)
    assert match == pytest.approx((0.8, 0.08, 24, 0))


def test_a_short_overlap_gives_only_an_offset_and_a_shorter_one_nothing():
    successor = series(2 * SEASONS)
    assert match_sensors(series(SEASONS[:6]), successor)[:2] == pytest.approx(
        (1, -SEASONS[:6].mean())
    )
    months, match = continue_series(series(SEASONS[:2]), successor, MONTHS[2:])
    assert match is None
    assert months["ndvi"].count() == 2


def test_noise_shrinks_no_season():
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 200, 24))
    gains = [
        match_sensors(series(SEASONS[:24] + old), series(SEASONS[:24] + new)).gain
        for old, new in zip(*noise, strict=True)
    ]
    assert np.mean(gains) == pytest.approx(1, abs=0.03)


@given(st.integers(0, 10_000), st.integers(1, 35))
def test_no_later_month_changes_an_earlier_one(seed, known):
    random = np.random.default_rng(seed)
    old, new = (series(random.uniform(0.2, 0.9, 36), random.random(36)) for _ in range(2))
    continued = MONTHS[random.random(36) < 0.4]
    then, _ = continue_series(old[:known], new[:known], continued)
    pd.testing.assert_frame_equal(then, continue_series(old, new, continued)[0][:known])
