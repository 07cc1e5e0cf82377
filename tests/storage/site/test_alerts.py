import pytest
from pydantic import ValidationError

from slopecast.models.alerts.levels import Limits
from slopecast.storage.site.alerts import AlertSettings


def test_a_stations_settings_add_to_the_sites():
    settings = AlertSettings.model_validate(
        {
            "thresholds_mm_per_day": [1, 2, 3],
            "least_movement_mm": 5,
            "stations": {"A": {"thresholds_mm_per_day": [4, 5, 6]}},
        }
    )
    assert settings.limits("A") == Limits((4, 5, 6), least_movement_mm=5)
    assert settings.limits("B") == Limits((1, 2, 3), least_movement_mm=5)
    assert AlertSettings().limits("A") == Limits()


@pytest.mark.parametrize("thresholds", [[], [1, 2], [3, 2, 1], [0, 1, 2], [1, 2, float("inf")]])
def test_thresholds_must_be_three_rising_velocities(thresholds):
    with pytest.raises(ValidationError):
        AlertSettings(thresholds_mm_per_day=thresholds)
