from datetime import UTC, datetime

import pandas as pd
import pytest
from alert_cases import alerts_of, creep, forecasts_of, series
from scipy.stats import norm

from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.outlook import enrich
from slopecast.models.alerts.status import current_status, passed_between, site_levels
from slopecast.models.record.screening import screen


def site_level(*steps_mm):
    tables = [series(each, name) for name, each in zip("ABC", steps_mm, strict=False)]
    return site_levels(alerts_of(*tables)).iloc[-1]


def test_the_site_has_its_highest_stations_level():
    site = site_level(creep(25), [*creep(24), 80], [*creep(24), 90])
    assert site["level"] == "warning"
    assert site["reason"].startswith("C: "), "The faster of the two leads."
    assert "Also at warning: B." in site["reason"]


def test_an_alarm_stands_when_its_station_falls_silent():
    site = site_level(creep(26), creep(26), [*creep(24), 400])
    assert site["level"] == "alarm"
    assert site["reason"].startswith("C: No reading since 2022-01-31. The alarm stands")


def test_the_site_is_normal_only_while_the_stations_in_service_are_read():
    assert site_level(creep(26), creep(26), creep(24))["level"] == "unknown"
    assert site_level(creep(40), creep(24), creep(24))["level"] == "normal"
    new = series(creep(2), "B", start="2022-01-31")
    assert site_levels(alerts_of(series(creep(26)), new))["level"].iloc[-1] == "normal"


@pytest.mark.parametrize(("last_mm", "level"), [(10, "normal"), (40, "unknown")])
def test_a_large_site_may_miss_a_station_that_was_normal(last_mm, level):
    others = [series(creep(26, seed=seed), f"P{seed}") for seed in range(20)]
    assert site_levels(alerts_of(series([*creep(24), last_mm]), *others))["level"].iloc[-1] == level


@pytest.mark.parametrize(
    ("last_mm", "last_level", "level"), [(10, "normal", "unknown"), (400, "alarm", "alarm")]
)
def test_an_old_record_is_unknown_unless_an_alarm_stands(last_mm, last_level, level):
    alerts = alerts_of(series([*creep(23), last_mm]))
    fresh = current_status(alerts, datetime(2022, 2, 15, tzinfo=UTC))
    assert (fresh.level, fresh.stale) == (last_level, False)
    old = current_status(alerts, datetime(2022, 4, 15))
    assert (old.level, old.last_level, old.stale) == (level, last_level, True)
    assert (old.stations[0].level, old.stations[0].last_level) == (level, last_level)
    assert "105 days ago" in old.reason


def test_an_alarm_that_came_and_went_is_found_unless_it_was_a_slip():
    surge = series([*creep(24), 400, 10, 10, 10])
    slip = series([*creep(24), 400, -380, 10, 10], "B")
    readings = pd.concat([surge, slip])
    before = alerts_of(readings[readings["date"] < "2022"])
    passed = passed_between(before, alerts_of(readings), lambda: screen(readings)[0])
    assert passed[["station", "level"]].to_numpy().tolist() == [["A", "alarm"]]
    assert passed_between(alerts_of(readings), alerts_of(readings), None).empty


def test_a_warning_that_the_forecast_gave_stands_through_silence():
    stations = [series([*creep(24), 45], name) for name in "AB"]
    alerts = alerts_of(*stations, clock="2022-03-31")
    levels = enrich(alerts, forecasts_of(alerts), "month").query("station == 'A'")["level"]
    assert list(levels[-3:]) == ["warning"] * 3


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
