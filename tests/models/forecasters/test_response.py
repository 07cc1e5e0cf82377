import numpy as np
import pytest

from slopecast.models.forecasters.registry import Model
from slopecast.models.forecasters.response.fit import fit_response, softplus
from slopecast.models.forecasters.response.slope_response import SlopeResponse


def planted(sensitivity=1.0):
    """The first feature pushes above a threshold, the second brakes, and the third is idle."""
    features = np.random.default_rng(0).normal(size=(96, 3))
    return features, sensitivity * (0.3 + softplus(features @ [2.0, -0.3, 0.0] - 1))


def test_the_fit_finds_the_driver_and_no_weight_is_negative():
    response = fit_response(*planted(), periods_per_year=12)
    assert response.weights[0] > 1.3
    np.testing.assert_allclose(response.weights[1:], 0, atol=0.1)
    assert response.weights.min() >= 0 and response.creep >= 0


def test_sensitivity_follows_a_slope_that_calms_down():
    sensitivity = fit_response(*planted(np.geomspace(2, 0.5, 96)), 12).sensitivity
    assert sensitivity[12] / sensitivity[-1] == pytest.approx(3.4, rel=0.3)


def test_contributions_follow_the_planted_drivers(slope, record):
    parts = SlopeResponse.fit(record.at(-1), 6).contributions_mm()
    truth = slope.truth.resample("ME").sum()
    wet = parts["rainfall"] + parts["groundwater"]
    assert np.corrcoef(wet[:-6, 0], truth["rain_mm"])[0, 1] > 0.8
    assert np.corrcoef(parts["drawdown"][:-6, 0], truth["drawdown_mm"])[0, 1] > 0.7
    assert sum(parts.values())[:-6, 0].sum() == pytest.approx(truth.to_numpy().sum(), rel=0.15)


def test_the_explanation_adds_up_to_the_forecast(record):
    model, history = Model("response").build(), record.at(-1)
    coming = model.explain({}, history).query("date > '2025-12-31'")
    np.testing.assert_allclose(
        coming.pivot_table("value", "station", "date", "sum"), model.increments_mm(history, 6)
    )
