import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from page_cases import levels_of, surging

from slopecast.tasks.reports.bulletin.last_days import inverse_velocity, last_days

SURGE = levels_of(surging())
LATEST = list(SURGE["alerts"].itertuples())[-1]


def test_readings_lie_at_their_true_times_and_an_open_window_runs_off_the_chart():
    late = SURGE["readings"].drop(index=SURGE["readings"].index[-3])
    window = {"failure_earliest": LATEST.reading_time, "failure_latest": pd.NaT}
    chart = last_days(late, LATEST._replace(**window), with_window=True)
    across = [x for x, _ in chart["panels"][0]["markers"]]
    assert np.diff(across) / np.diff(across)[0] == pytest.approx([1, 2, 1], abs=0.01)
    assert chart["window"] == [across[-1], 100]
    assert chart["runs_on"]


def test_inverse_velocity_steps_over_noise_and_never_over_an_offset():
    rows = pd.DataFrame(
        {
            "displacement_mm": [0, 1, 4, 500, 510, 530],
            "after_offset": [False, False, False, True, False, False],
        }
    )
    middles, inverse = inverse_velocity(np.arange(6.0), rows, noise_mm=3.5)
    assert list(middles) == [1, 3.5, 4.5]
    assert list(inverse) == [2 / 4, 1 / 10, 1 / 20]


@given(
    st.lists(st.floats(-1e4, 1e4).map(lambda mm: round(mm, 2)), min_size=2, max_size=80),
    st.sampled_from(["1s", "10min", "1D", "30D", "365D"]),
)
def test_any_record_fits_its_panels(steps_mm, every):
    dates = pd.date_range(end=LATEST.reading_time, periods=len(steps_mm), freq=every)
    columns = {"displacement_mm": np.cumsum(steps_mm), "status": "accepted", "after_offset": False}
    chart = last_days(pd.DataFrame({"date": dates} | columns), LATEST, with_window=False)
    assert 1 <= len(chart["ticks"]) <= 6
    for panel in chart["panels"]:
        assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in panel["markers"])
        assert len({text for _, text in panel["ticks"]}) == len(panel["ticks"]) <= 5
