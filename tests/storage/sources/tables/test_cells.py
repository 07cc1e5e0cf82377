"""Dates, numbers and headers: what is read, and what is refused as ambiguous."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from table_helpers import displacement, driver, said, workbook

from slopecast.storage.errors import InputError
from slopecast.storage.sources.tables import sheets


def dates_of(*cells, **settings):
    text = "date;rainfall_mm\n" + "".join(f"{cell};1\n" for cell in cells)
    return driver("rainfall", text, **settings)[0]["date"].tolist()


def levels_of(*cells, separator=";", **settings):
    rows = [("date", "level (m)"), *((f"2020-01-{i + 1:02}", c) for i, c in enumerate(cells))]
    text = "".join(separator.join(row) + "\n" for row in rows)
    table, findings = driver("reservoir_level", text, **settings)
    return table["reservoir_level_m"].fillna(-1).tolist(), findings


@pytest.mark.parametrize(
    ("cell", "settings", "expected"),
    [
        ("2020-02", {}, "2020-02-29"),
        ("Feb 2020", {}, "2020-02-29"),
        ("2020年2月", {}, "2020-02-29"),
        ("202002", {}, "2020-02-29"),
        ("２０２０/２/３", {}, "2020-02-03"),
        ("2020年2月3日8时30分", {}, "2020-02-03 08:30"),
        ("20200203083000", {}, "2020-02-03 08:30"),
        ("2020-02-03 12:30 AM", {}, "2020-02-03 00:30"),
        ("2020-02-03 24:00", {}, "2020-02-03 23:59:59.999999"),
        ("2/13/20", {}, "2020-02-13"),
        ("01/02/2020", {"date_order": "dmy"}, "2020-02-01"),
        ("01/02/2020", {"date_order": "mdy"}, "2020-01-02"),
        ("20/01/02", {"date_order": "ymd"}, "2020-01-02"),
        ("Feb-20", {"date_format": "%b-%y"}, "2020-02-29"),
        ("43864.5", {"date_format": "excel"}, "2020-02-03 12:00"),
        ("1580688000", {"date_format": "unix", "timezone": "Asia/Shanghai"}, "2020-02-03 08:00"),
        ("2020-01-31T20:00:00Z", {"timezone": "Asia/Shanghai"}, "2020-02-01 04:00"),
        ("2020-01-31 20:00-05:30", {"timezone": "UTC"}, "2020-02-01 01:30"),
        ("2020-01-31 20:00", {"timezone": "Asia/Shanghai"}, "2020-01-31 20:00"),
        ("2020-01-31T00:00+08:00", {}, "2020-01-31"),
    ],
)
def test_dates(cell, settings, expected):
    assert dates_of(cell, **settings) == [pd.Timestamp(expected)]


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        (["01/01/2020", "01/02/2020"], r"line 3, column 1: `01/02/2020`.*date_order"),
        (["13/01/2020", "01/14/2020", "02/03/2020"], "one order of day and month"),
        (["20/01/02", "20/01/03"], '`date_order = "ymd"`'),
        (["2007.1", "2007.2"], "date_format"),
        (["43864"], "`excel`"),
        (["3 Feb"], "date_format"),
        (["2020-01-01T08:00Z", "2020-01-02T08:00+08:00"], "timezone"),
    ],
)
def test_ambiguous_dates_are_refused(cells, remedy):
    with pytest.raises(InputError, match=remedy):
        dates_of(*cells)


def test_the_hour_that_comes_twice_loses_no_rain():
    times = pd.date_range("2020-10-24 22:00Z", periods=8, freq="h").tz_convert("Europe/Rome")
    written = pd.DataFrame({"date": times, "rainfall_mm": np.arange(8.0)})
    for content in written.to_csv(index=False), written.to_parquet():
        table, findings = driver("rainfall", content, timezone="Europe/Rome")
        assert table["rainfall_mm"].tolist() == list(range(8))
        assert table["date"].diff().min() == pd.Timedelta(minutes=30)
        assert not findings


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,Rain (mm)\n2020-02-03,08:00,1\n",
        "年,月,日,降水量(毫米)\n2020,2,3,1\n",
        "Sampled,Rain (mm)\n2020-02-03,1\n",
        "date,rain\n,mm\n2020-02-03,1\n",
        '"TOA5","Slope"\n"TIMESTAMP","RECORD","Rain_Tot"\n"TS","RN","mm"\n"","","Tot"\n"2020-02-03",7,1\n',
        "sep=;\ndate;rain intensity (mm/h);rain (cm)\n2020-02-03;9;0,1\n",
    ],
)
def test_headers(text):
    table, findings = driver("rainfall", text)
    assert table["date"].dt.date.tolist() == [date(2020, 2, 3)]
    assert table["date"].dt.hour.item() == (8 if "08:00" in text else 0)
    assert table["rainfall_mm"].tolist() == [1]
    assert not findings


SAW = "Date;Station;Displacement (mm)\n2020-01-01;Säge;1,5\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_text_that_does_not_decode_is_refused_with_the_line_to_add(encoding):
    with pytest.raises(InputError, match=f'a.csv is not utf-8.*`encoding = "{encoding}"`'):
        displacement(SAW.encode(encoding))
    assert displacement(SAW.encode(encoding), encoding=encoding)[0]["station"].item() == "Säge"


@pytest.mark.parametrize("setting", [None, "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_is_honoured(encoding, setting):
    table, _ = displacement(("\ufeff" + SAW).encode(encoding), encoding=setting)
    assert table["station"].item() == "Säge"


def test_a_bug_is_not_taken_for_a_corrupt_file(monkeypatch):
    monkeypatch.setattr(sheets, "cell_text", lambda cell: {}[cell])
    with pytest.raises(KeyError):
        displacement(workbook(S=[["date", "disp_mm"], ["2020-01-01", 1]]))


def test_utf8_is_not_taken_for_chinese():
    text = "date,station,displacement_mm\n" + "2020-01-01,Naë Mînî-Meçnävé,1\n" * 5
    assert displacement(text)[0]["station"].tolist() == ["Naë Mînî-Meçnävé"]


def test_columns_can_be_given_by_position():
    table, _ = displacement("2020-01-01,5,1\n2020-01-02,6,2\n", column=3, unit="cm", station="A")
    assert table[["station", "displacement_mm"]].to_numpy().tolist() == [["A", 10], ["A", 20]]


@pytest.mark.parametrize(
    ("name", "header", "remedy"),
    [
        ("rainfall", "rain_a,rain_b", "several columns.*`column`"),
        ("rainfall", "rainfall_mm,rainfall_mm", "several columns.*position"),
        ("rainfall", "Cumulative rain (mm),x", 'values = "totals"'),
        ("rainfall", "rain (mm/h),x", "not a length"),
        ("groundwater_level", "Groundwater depth (m),x", 'values = "depths"'),
        ("groundwater_level", "Piezometer (kPa),x", "not a length"),
        ("displacement", "本次位移(mm),x", 'values = "increments"'),
        ("displacement", "displacement rate,x", "no column for displacement"),
        ("displacement", "ZG118,ZG93", "`stations`.*`ZG118` .2., `ZG93`"),
    ],
)
def test_ambiguous_headers_are_refused(name, header, remedy):
    text = f"date,{header}\n2020-01-01,1,2\n"
    with pytest.raises(InputError, match=remedy):
        displacement(text) if name == "displacement" else driver(name, text)


@pytest.mark.parametrize("header", ["rain", "rain (0.1 mm)"])
def test_no_unit_is_assumed(header):
    text = f"date,{header}\n2020-01-01,25\n"
    with pytest.raises(InputError, match='Add the line `unit = "mm"`'):
        driver("rainfall", text)
    table, findings = driver("rainfall", text, unit="mm", scale=0.1)
    assert (table["rainfall_mm"].item(), findings) == (2.5, [])


def test_a_unit_that_is_overruled_is_reported():
    table, findings = driver("rainfall", "date,rain_mm\n2020-01-01,2\n", unit="in")
    assert table["rainfall_mm"].item() == 50.8
    assert "header says mm" in said(findings, "unit", "warning")


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["1.234", "998"], {"decimal": ","}, [1234, 998]),
        (["1,234", "998"], {"decimal": ","}, [1.234, 998]),
        (["1.234", "998"], {"separator": ","}, [1.234, 998]),
        (["1.234", "0,5"], {}, [1234, 0.5]),
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1.5", "2.5", "3,5", "1,234"], {}, [1.5, 2.5, -1, -1]),
        (["−2.5", "1.5E2", "３", "4 m", "5 cm"], {}, [-2.5, 150, 3, 4, -1]),
        (["-9999", "N/A", "iced", "7", "inf", "3"], {"missing": ["Iced", 7]}, [-1] * 5 + [3]),
    ],
)
def test_numbers(cells, settings, expected):
    assert levels_of(*cells, **settings)[0] == expected


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_mark_that_may_set_off_thousands_is_refused(cell):
    with pytest.raises(InputError, match=rf"line 3, column 2: the mark in `{cell}`.*decimal"):
        levels_of("998", cell)


def test_a_workbooks_errors_and_stray_dates_are_not_dry_days():
    cells = [1.234, "#DIV/0!", "", datetime(2020, 5, 1), "0,5"]
    rows = [[datetime(2020, 1, day), cell] for day, cell in enumerate(cells, 1)]
    table, findings = driver("rainfall", {"r.xlsx": workbook(S=[["date", "rain_mm"], *rows])})
    assert table["rainfall_mm"].fillna(-1).tolist() == [1.234, -1, -1, -1, 0.5]
    assert table["blank"].tolist() == [False, False, True, False, False]
    assert "r.xlsx, sheet S, row 3, cell B3: `#DIV/0!`" in said(findings, "set aside")


def test_sheets_are_never_picked_at_random():
    sheets = {f"Y{y}": [["date", "rain_mm"], [f"{y}-01-01", y - 2000]] for y in (2020, 2021)}
    content = workbook(**sheets)
    with pytest.raises(InputError, match=r"Y2020, Y2021\. Set `sheet`"):
        driver("rainfall", content)
    assert driver("rainfall", content, sheet="y2021")[0]["rainfall_mm"].tolist() == [21]
    assert driver("rainfall", content, sheet="Y*")[0]["rainfall_mm"].tolist() == [20, 21]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("<html><body>Please sign in</body></html>", "no column of dates"),
        (workbook(S=[["date"]])[:-40], "truncated"),
        (workbook(S={"A1": "date", "XFD1048576": "stray"}), "limit"),
    ],
)
def test_broken_files_are_named(content, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        displacement(content)


def test_the_limit_counts_readings_as_well_as_lines(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="limit of 3 rows"):
        displacement("date,A,B\n2020-01-01,1,2\n2020-01-02,1,2\n", layout="wide")
