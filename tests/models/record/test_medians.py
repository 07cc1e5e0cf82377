import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from slopecast.models.record.medians import trailing_median


@given(st.lists(st.floats(0, 1e6), max_size=80), st.integers(3, 25), st.integers(1, 3))
def test_it_is_the_rolling_median_of_pandas(values, count, least):
    expected = pd.Series(values, dtype=float).rolling(count, min_periods=least).median()
    np.testing.assert_allclose(trailing_median(np.array(values), count, least), expected)
