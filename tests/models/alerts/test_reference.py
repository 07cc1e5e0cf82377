"""The default rules on real slopes."""

import pandas as pd
import pytest
from alert_cases import alerts_of

from slopecast.models.alerts.station import replay
from slopecast.models.alerts.table import failure_windows

KABASAN_FAILURE_S = 24_628


def site_alerts(reference_data, site, step):
    file = reference_data / "sites" / site / "displacement.csv"
    return alerts_of(pd.read_csv(file, parse_dates=["date"]), step=step)


@pytest.mark.parametrize("site", ["baishuihe", "bazimen"])
def test_seasonal_steps_do_not_read_as_collapse(reference_data, site):
    alerts = site_alerts(reference_data, site, "month")
    assert "alarm" not in set(alerts["level"])
    assert (alerts.query("date >= '2009'")["level"] == "warning").mean() < 0.05
    assert failure_windows(alerts).empty


def test_baishuihe_is_flagged_in_2007_and_unknown_at_its_pasted_row(reference_data):
    alerts = site_alerts(reference_data, "baishuihe", "month")
    assert set(alerts.query("'2007-06' < date < '2007-09'")["level"]) <= {"watch", "warning"}
    assert set(alerts[alerts["date"] == "2011-03-31"]["level"]) == {"unknown"}
    assert set(alerts[alerts["date"] == "2011-04-30"]["level"]) == {"normal"}


def test_cleveland_corral_alarms_in_each_year_when_it_moves_and_no_other(reference_data):
    alerts = site_alerts(reference_data, "cleveland_corral", "week")
    years = alerts["date"].dt.year
    assert set(years[alerts["level"] == "alarm"]) == {2003, 2005, 2006, 2011}
    assert (alerts["level"][~years.isin([2003, 2005, 2006, 2011])] == "warning").mean() < 0.01


def test_earlier_surges_do_not_blunt_the_cleveland_toe(reference_data):
    alerts = site_alerts(reference_data, "cleveland_toe_2006", "day").query("date >= '2017'")
    fast = alerts["date"][alerts["displacement_mm"].diff() >= 20].min()
    assert set(alerts["level"][alerts["date"] >= fast]) == {"warning", "alarm"}


def test_qili_never_alarms(reference_data):
    levels = site_alerts(reference_data, "qili", "week")["level"]
    assert "alarm" not in set(levels)
    assert (levels == "normal").mean() > 0.85


def test_chambon_alarms_from_five_days_before_its_last_reading(reference_data):
    file = reference_data / "as_published/chambon/TP_Chambon.xlsx"
    sheet = pd.read_excel(file, header=2, engine="calamine").iloc[:, :2]
    readings = sheet.set_axis(["date", "displacement_mm"], axis=1).assign(station="C15")
    alerts = alerts_of(readings, step="day")
    assert (alerts["level"].tail(6) == "alarm").all()
    assert alerts["failure_likeliest"].tail(5).notna().all()


@pytest.mark.parametrize(
    ("instrument", "lead_s"), [("Ext.3", 2352), ("Ext.4", 1328), ("Ext.5", 560)]
)
def test_mount_kabasan_alarms_before_it_fails(reference_data, instrument, lead_s):
    file = reference_data / "as_published/mount_kabasan/Japan_exp_complete_period_data.csv"
    metres = pd.read_csv(file, skiprows=4, index_col=0)[f"{instrument}_corr_(m)"]
    metres = metres[metres.index < KABASAN_FAILURE_S]
    levels = replay(metres.index, metres * 1000).set_index("time")
    assert (levels["level"].loc[KABASAN_FAILURE_S - lead_s :] == "alarm").all()
    assert "alarm" not in set(levels["level"].loc[:20_000])
    window = levels.loc[KABASAN_FAILURE_S - 60 :].dropna(subset="failure_latest").iloc[0]
    assert window["failure_earliest"] <= KABASAN_FAILURE_S <= window["failure_latest"]
