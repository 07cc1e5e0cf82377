"""Merging, the conversions that instruments need, and what is reported about a table."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from table_helpers import displacement, driver, files_of, said, workbook

from slopecast.storage.errors import InputError
from slopecast.storage.site.scenarios import ScenarioSource
from slopecast.storage.site.tables import DisplacementSource
from slopecast.storage.sources.tables.read import read_scenario


def series(header, values, start="2020-01-01", every="D"):
    dates = pd.date_range(start, periods=len(values), freq=every)
    return pd.DataFrame({"date": dates, header: values}).to_csv(index=False)


def millimetres(cells, start="2020-01-01", every="D", **settings):
    table, findings = displacement(series("disp_mm", cells, start, every), station="A", **settings)
    return table["displacement_mm"].tolist(), findings


def test_a_later_file_corrects_an_earlier_one_but_its_blanks_erase_nothing():
    drops = {
        "1.csv": series("disp_mm", [1, 20, "3?", 4]),
        "2.csv": series("disp_mm", [1, 2, 3, ""]),
    }
    table, findings = displacement(drops)
    assert table["displacement_mm"].tolist() == [1, 2, 3, 4]
    assert [each.message for each in findings] == [
        "2.csv, line 3, column 2 corrects the value of 2020-01-02 from 20 "
        "(1.csv, line 3, column 2) to 2."
    ]


def test_rows_of_one_file_that_disagree_are_not_chosen_between():
    text = "date,rain_mm\n2020-01-01,1\n2020-01-01,1\n2020-01-02,2\n2020-01-02,3\n"
    table, findings = driver("rainfall", text)
    assert table["rainfall_mm"].fillna(-1).tolist() == [1, -1]
    assert "duplicates" in said(findings, "set aside", "warning")
    assert driver("rainfall", text, duplicates="last")[0]["rainfall_mm"].tolist() == [1, 3]


def test_one_broken_drop_does_not_cost_a_driver_its_other_files():
    table, findings = driver("rainfall", {"1.csv": series("rain_mm", [1, 0]), "2.csv": b"PAR1.."})
    assert table["rainfall_mm"].tolist() == [1, 0]
    assert "2.csv is truncated" in said(findings, "unusable file", "error")


def test_stations():
    rows = [
        f"2020-01-0{day},{name},{day}" for day, name in enumerate(["A1", "a1 ", *["A1"] * 2], 1)
    ]
    text = "\n".join(["date,station,disp_mm", *rows, "2020-01-05,Al,5\n"])
    table, findings = displacement(text)
    assert table["station"].value_counts().to_dict() == {"A1": 4, "Al": 1}
    assert "Al has too few readings (1)" in said(findings, "station")
    assert set(displacement(text, stations=["a1"])[0]["station"]) == {"a1"}
    assert driver("rainfall", text, column="disp_mm", station="Al")[0]["rainfall_mm"].item() == 5
    with pytest.raises(InputError, match=r"names B, but the table's stations are A1, .*Al"):
        displacement(text, stations=["B"])
    files = {"P1.csv": series("disp_mm", [1]), "P2.csv": series("disp_mm", [2])}
    assert displacement(files, file_per_station=True)[0]["station"].tolist() == ["P1", "P2"]


def test_a_wide_table_leaves_out_drivers_and_remarks():
    text = "date,A (mm),Rain (mm),B (cm),Notes\n2020-01-01,1,9,2,fog\n"
    table, _ = displacement(text, layout="wide")
    assert table[["station", "displacement_mm"]].to_numpy().tolist() == [["A", 1], ["B", 20]]


def test_components_are_projected_on_the_sliding_direction():
    text = "date,station,E (mm),N (cm),U (mm)\n2020-01-01,A,3,0.4,-12\n2020-01-01,B,3,0.4,-12\n"
    axes, azimuth = {"east": "E", "north": "N"}, float(np.degrees(np.arctan2(3, 4)))
    table, _ = displacement(text, components=axes, azimuth_deg={"A": azimuth, "B": 270})
    assert table["displacement_mm"].tolist() == pytest.approx([5, -3])
    plunge = float(np.degrees(np.arctan2(12, 5)))
    table, _ = displacement(
        text, components=axes | {"up": "U"}, azimuth_deg=azimuth, plunge_deg=plunge
    )
    assert table["displacement_mm"].tolist() == pytest.approx([13, 13])
    assert table[["east_mm", "north_mm", "up_mm", "oriented"]].iloc[0].tolist() == [3, 4, -12, True]
    table, findings = displacement(text, components=axes, azimuth_deg={"A": 0})
    assert table[["displacement_mm", "oriented"]].to_numpy().tolist() == [[4, True], [5, False]]
    assert "no direction for B" in said(findings, "direction")


def test_components_follow_increments_and_resets_and_need_no_height():
    text = "date,e_mm,n_mm,u_mm,B_mm\n" + "".join(
        f"2020-01-0{day},{row},1\n"
        for day, row in enumerate(["1,2,3", "1,2,", "x,2,3", "50,50,50", "1,2,3"], 1)
    )
    table, _ = displacement(
        text,
        stations={"A": {"east": "e", "north": "n", "up": "u"}, "B": "B"},
        azimuth_deg=90,
        values="increments",
        resets=[{"station": "A", "date": date(2020, 1, 4)}],
    )
    used = table[table["set_aside"].isna()].set_index("station")
    assert used.loc["A", ["east_mm", "north_mm", "up_mm"]].to_numpy().tolist() == [
        [1, 2, 3],
        [2, 4, 3],
        [2, 4, 3],
        [3, 6, 6],
    ]
    assert used.loc["B", "east_mm"].isna().all()


def test_downslope_by_station():
    text = "date,A_mm,B_mm,C_mm\n2020-01-01,-1,2,3\n"
    table, _ = displacement(text, layout="wide", downslope={"a": "negative", "B": "positive"})
    assert table["displacement_mm"].tolist() == [1, 2, 3]
    assert table["oriented"].tolist() == [True, True, False]


def test_coordinates_under_merged_headers():
    rows = [["date", "A", "", "B", ""], ["", *["E (m)", "N (m)"] * 2]]
    rows += [["2020-01-01", 5e5, 3.4e6, 1, 2], ["2020-01-02", 5e5, 3.4e6 + 0.02, 1, 2.003]]
    stations = {name: {"east": f"{name} E (m)", "north": f"{name} N (m)"} for name in "AB"}
    table, _ = displacement(workbook(S=rows), stations=stations, azimuth_deg=0, values="positions")
    assert table["displacement_mm"].tolist() == pytest.approx([0, 20, 0, 3], abs=1e-5)


def test_movement_that_counts_negative_is_pointed_out():
    assert "downslope" in said(millimetres(np.arange(9) * -20)[1], "direction")
    assert millimetres([-20, -90], downslope="negative") == ([20, 90], [])


def test_increments_skip_exclusions_and_report_holes():
    exclusions = [{"date": date(2020, 1, 3)}]
    totals, findings = millimetres([1, 2, 900, "", 4], values="increments", exclusions=exclusions)
    assert totals == [1, 3, 903, 7]
    assert "line 5" in said(findings, "missing increment")


def test_a_declared_reset_is_joined_to_the_last_reading_that_counts():
    table, findings = displacement(
        series("disp_mm", [100, 110, 5e6, 3, 8]),
        resets=[{"date": date(2020, 1, 3)}],
        exclusions=[{"date": datetime(2020, 1, 2, 12), "until": date(2020, 1, 3)}],
    )
    assert table.query("set_aside.isna()")["displacement_mm"].tolist() == [100, 110, 110, 115]
    assert table["reset"].tolist() == [False, False, False, True, False]
    assert not findings


def test_yearly_resets():
    monthly = {"start": "2020-11-30", "every": "ME", "yearly_reset": "01-01"}
    assert millimetres([90, 100, 12, 30], **monthly) == ([90, 100, 112, 130], [])
    assert millimetres([90, 100, 12, 30], **monthly, restarts_at_zero=False)[0] == [
        90,
        100,
        100,
        118,
    ]
    totals, findings = millimetres([90, 100, 110, 5], **monthly)
    assert totals == [90, 100, 110, 115]
    assert "had not restarted" in said(findings, "reset")


@pytest.mark.parametrize(
    ("counter", "rain"),
    [
        ([50, 52, 52, 3, 4], [None, 2, 0, 3, 1]),
        ([0, 5, "", 9, 8.8, 10], [0, 5, None, 4, 0, 1.2]),
        ([0, 5, *[""] * 8, 90, 91], [0, 5, *[None] * 9, 1]),
        ([500, 501, 0, 502, 503], [None, 1, 0, None, 1]),
        ([500, 501, 400, 502, 503], [None, 1, None, None, 1]),
    ],
)
def test_a_rain_counter(counter, rain):
    table, _ = driver("rainfall", series("rain_mm", counter), values="totals")
    np.testing.assert_allclose(table["rainfall_mm"], np.array(rain, dtype=float))
    assert not table["blank"].any()


def test_depths_become_levels():
    text = series("depth_cm", [150])
    table, _ = driver(
        "groundwater_level", text, column="depth", values="depths", ground_level_m=200
    )
    assert table["groundwater_level_m"].item() == 198.5


def test_a_filled_run_is_reported_but_a_quiet_instrument_is_not():
    noisy = np.random.default_rng(0).normal(10, 1, 60).round(2)
    noisy[30:45] = 10.123
    findings = driver("reservoir_level", series("level_m", noisy))[1]
    assert "15 readings in a row from 2020-01-31" in said(findings, "filled values")
    assert not millimetres(np.repeat([0, 2, 4], 20))[1]
    assert not driver("rainfall", series("rain_mm", [1, 2, 3, 1, 2, *[0] * 40]))[1]


def test_order_gaps_and_freshness():
    days = [1, 2, 4, 3, 5, 6, 7, 12]
    text = "date,level_m\n" + "".join(f"2020-01-{day:02},{day}\n" for day in days)
    table, findings = driver("reservoir_level", text, clock=datetime(2020, 1, 20))
    assert table["reservoir_level_m"].tolist() == sorted(days)
    assert "line 4" in said(findings, "order")
    assert "gap of 5 days before 2020-01-12" in said(findings, "gap")
    assert "8 days behind" in said(findings, "freshness")
    assert not said(driver("reservoir_level", text, clock=datetime(2020, 1, 13))[1], "freshness")


def test_repeated_findings_are_capped():
    findings = driver("rainfall", series("rain_mm", [1, *["x"] * 500, *[0] * 600]))[1]
    findings = [finding for finding in findings if finding.check == "set aside"]
    assert len(findings) == 11
    assert findings[-1].message.startswith("490 more like these. The first: a.csv, line 3")


def test_a_replay_includes_all_of_its_day():
    table, _ = displacement(series("disp_mm", range(5), every="12h"), as_of=date(2020, 1, 2))
    assert table["date"].max() == pd.Timestamp("2020-01-02 12:00")


def test_a_scenario_lies_in_the_future_and_takes_a_unit_for_its_one_driver():
    form = ScenarioSource(path="", unit="cm", scale=0.1)
    table = read_scenario(files_of(series("rain", [3], start="2190-01-01")), form)
    assert table["rainfall_mm"].tolist() == [3]
    with pytest.raises(InputError, match="several drivers"):
        read_scenario(files_of("date,rain,reservoir\n2020-01-01,1,170\n"), form)


def test_a_scenario_has_whichever_drivers_its_file_has():
    text = "date;Reservoir level (m);rainfall_mm\n2020-02-01;170,5;\n2020-01-01;171;3\n"
    table = read_scenario(files_of(text))
    assert list(table) == ["date", "rainfall_mm", "reservoir_level_m"]
    assert table.iloc[:, 1:].fillna(-1).to_numpy().tolist() == [[3, 171], [-1, 170.5]]
    for bad, cause in {
        text.replace(";3", ";x"): "line 3, column 3",
        series("wind", [1]): "one or more of rainfall_mm",
        series("level_m", [1]): "call the level",
        series("rain", [1]): "gives no unit",
    }.items():
        with pytest.raises(InputError, match=cause):
            read_scenario(files_of(bad))


@pytest.mark.parametrize(
    "settings",
    [
        {"column": "a", "stations": {"A": "a"}},
        {"components": {"east": "e", "north": "n"}},
        {"azimuth_deg": 20},
        {"components": {"east": "e", "north": "n"}, "azimuth_deg": 20, "plunge_deg": 5},
        {"yearly_reset": "13-01"},
        {"exclusions": [{"date": date(2020, 2, 1), "until": date(2020, 1, 1)}]},
        {"timezone": "Beijing"},
        {"encoding": "base64"},
    ],
)
def test_settings_that_would_be_ignored_or_misread_are_refused(settings):
    with pytest.raises(ValidationError):
        DisplacementSource(path="", **settings)
