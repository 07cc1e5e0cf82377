import pandas as pd
import pytest
from alert_cases import creep, series
from page_cases import CHINESE, calm, levels_of, refresh_of, surging

from slopecast.tasks.reports.forecast_plot import forecast_plot
from slopecast.tasks.reports.overtaken import current_forecast

FORECAST = refresh_of(calm("A"), calm("B"))["forecast"]


def read_on(day, moved_mm):
    before = calm()
    mm = before["displacement_mm"].iloc[-1] + moved_mm
    return pd.concat([before, before.tail(1).assign(date=pd.Timestamp(day), displacement_mm=mm)])


@pytest.mark.parametrize(
    ("station", "horizons"),
    [(calm(), [1, 2, 3]), (read_on("2022-01-15", 5), [1, 2, 3]), (series(creep(25)), [2, 3])],
)
def test_a_forecast_that_readings_bear_out_stands_for_the_periods_still_ahead(station, horizons):
    rows, withheld = current_forecast(FORECAST, levels_of(station, calm("B"))["alerts"])
    assert withheld == {}
    assert list(rows.query("station == 'A'")["horizon"]) == horizons


@pytest.mark.parametrize(
    ("station", "why"),
    [
        (surging(), "has moved +405 mm since 2021-12-31, which is beyond the 95% range"),
        (read_on("2022-01-25", 30), "has moved +30 mm"),
        (series(creep(27)), "The readings have reached its end."),
    ],
)
def test_only_the_station_whose_readings_overtook_it_loses_its_forecast(station, why):
    rows, withheld = current_forecast(FORECAST, levels_of(station, calm("B"))["alerts"])
    assert list(withheld) == ["A"]
    assert why in withheld["A"]
    assert set(rows["station"]) == {"B"}


def test_a_forecast_is_withheld_once_the_reading_that_it_started_from_is_corrected():
    then = levels_of(calm("A"), calm("B"))["alerts"]
    corrected = levels_of(series([*creep(24)[:-1], 4]), calm("B"))["alerts"]
    assert current_forecast(FORECAST, then, then).withheld == {}
    assert list(current_forecast(FORECAST, corrected, then).withheld) == ["A"]


def test_a_wide_range_does_not_save_a_forecast_that_knew_nothing_of_the_alarm():
    tables = refresh_of(surging(), sigma_mm=1000)
    withheld = current_forecast(tables["forecast"], tables["alerts"]).withheld
    assert "made without the readings that gave the alarm" in withheld["A"]


def test_a_forecast_of_creep_is_withheld_at_an_alarm_that_it_knew_of():
    tables = refresh_of(series([*creep(24), 400]))
    withheld = current_forecast(tables["forecast"], tables["alerts"]).withheld
    assert "moving faster than" in withheld["A"]


def test_the_plot_leads_with_the_worst_station_and_leaves_its_name_to_the_browsers_fonts():
    tables = refresh_of(calm("A"), surging(CHINESE))
    svg = forecast_plot(tables["readings"], tables["alerts"], tables["forecast"])
    assert svg.index(f">{CHINESE}: forecast withheld</text>") < svg.index(">A</text>")
    # Its axis reaches the newest reading, of 645 mm.
    assert ">600</text>" in svg
