from datetime import UTC, datetime

import pandas as pd
import pytest
from alert_cases import alerts_of, creep, forecasts_of, series
from scipy.stats import norm

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.outlook import enrich
from slopecast.models.alerts.status import current_status, site_levels


def site_level(*steps_mm):
    tables = [series(each, name) for name, each in zip("ABC", steps_mm, strict=False)]
    return site_levels(alerts_of(*tables)).iloc[-1]


def test_the_site_has_its_highest_stations_level():
    site = site_level(creep(25), [*creep(24), 80], [*creep(24), 90])
    assert site["level"] == "warning"
    assert site["reason"].startswith("B: ")
    assert "Also at warning: C." in site["reason"]


def test_the_site_is_not_normal_once_an_alarmed_station_falls_silent():
    site = site_level(creep(26), creep(26), [*creep(24), 400])
    assert site["level"] == "unknown"
    assert "C was at alarm" in site["reason"]


def test_the_site_is_normal_only_on_the_word_of_half_its_stations():
    assert site_level(creep(26), creep(26), creep(24))["level"] == "normal"
    assert site_level(creep(26), creep(24), creep(24))["level"] == "unknown"
    assert site_level(creep(40), creep(24), creep(24))["level"] == "normal"


def test_an_old_record_is_unknown_beside_its_last_level():
    alerts = alerts_of(series([*creep(23), 400]))
    fresh = current_status(alerts, datetime(2022, 2, 15, tzinfo=UTC))
    assert (fresh.level, fresh.stale) == ("alarm", False)
    old = current_status(alerts, datetime(2022, 4, 15))
    assert (old.level, old.last_level, old.stale) == ("unknown", "alarm", True)
    assert (old.stations[0].level, old.stations[0].last_level) == ("unknown", "alarm")
    assert "105 days ago" in old.reason


def test_the_engineer_can_say_when_a_reading_is_stale():
    alerts = alerts_of(series(creep(24)), stale_after_days=40)
    assert not current_status(alerts, datetime(2022, 2, 8)).stale
    assert current_status(alerts, datetime(2022, 2, 9)).stale


def test_movement_beyond_the_forecast_is_watched():
    alerts = alerts_of(series(creep(24)))
    assert set(enrich(alerts, forecasts_of(alerts), "month")["level"][3:]) == {"normal"}
    last = enrich(alerts, forecasts_of(alerts, step_mm=0), "month").iloc[-1]
    assert (last["level"], last["last_level"], last["rule"]) == ("watch", "watch", "forecast")
    assert last["beyond_forecast_mm"] == pytest.approx(creep(24)[-1] - 3.92, abs=0.01)


@pytest.mark.parametrize(("other_mm", "level"), [(10, "watch"), (45, "warning")])
def test_far_beyond_the_forecast_warns_only_where_stations_agree(other_mm, level):
    alerts = alerts_of(series([*creep(24), 45], "A"), series([*creep(24), other_mm], "B"))
    assert alerts["level"][24] == "watch"
    assert enrich(alerts, forecasts_of(alerts), "month")["level"][24] == level


@pytest.mark.parametrize("step_mm", [-500, 0, 500])
def test_a_forecast_never_lowers_a_level_nor_fills_an_unknown_one(step_mm):
    alerts = alerts_of(series([*creep(20), 30, 80, 400, 10]).drop(index=10))
    enriched = enrich(alerts, forecasts_of(alerts, step_mm), "month")
    assert (enriched["level"].map(LEVELS.index) >= alerts["level"].map(LEVELS.index)).all()
    assert (enriched["level"] == "unknown").equals(alerts["level"] == "unknown")


def test_a_reset_is_not_movement_beyond_the_forecast():
    readings = series([*creep(100, 1), 500, *creep(21, 1)], every="D", start="2020-01-01")
    alerts = alerts_of(readings.assign(reset=readings.index == 100))
    april = enrich(alerts, forecasts_of(alerts, 30, 5), "month").iloc[3]
    assert april["level"] == "normal"
    assert pd.isna(april["beyond_forecast_mm"])


def test_the_chance_of_passing_a_threshold_follows_the_quantiles():
    alerts = alerts_of(series(creep(24)), thresholds_mm_per_day=(0.5, 1, 2))
    last = enrich(alerts, forecasts_of(alerts, 20, 4), "month").iloc[-1]
    # February, the shortest month ahead, is the likeliest to pass.
    for level, threshold in ("watch", 0.5), ("warning", 1), ("alarm", 2):
        expected = norm.sf(threshold * 28, 20, 4)
        assert last[f"{level}_probability"] == pytest.approx(expected, abs=1e-4)


def test_no_forecast_leaves_the_alerts_as_they_are():
    alerts = alerts_of(series(creep(6)))
    enriched = enrich(alerts, forecasts_of(alerts)[:0], "month")
    pd.testing.assert_frame_equal(enriched[alerts.columns], alerts)
    assert enriched["watch_probability"].isna().all()
