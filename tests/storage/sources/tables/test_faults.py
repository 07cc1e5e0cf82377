"""A bad row costs that row, and no station or column goes unread in silence."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from table_helpers import displacement, driver, said

from slopecast.storage.errors import InputError

HEADER = "date,station,displacement_mm,note\n"
ROWS = [f"2020-01-{day},{name},{day},\n" for day in range(11, 19) for name in "AB"]
CLEAN = HEADER + "".join(ROWS)


def set_aside(table):
    rows = table.dropna(subset="set_aside")
    return [
        (row.station, f"{row.date:%F}", row.set_aside.removeprefix("set aside: "))
        for row in rows.itertuples()
    ]


def used(table):
    rows = table[table["set_aside"].isna()]
    return rows[["date", "station", "displacement_mm"]].to_numpy().tolist()


def one_station(values, header="disp_mm", **settings):
    dates = pd.date_range("2020-01-01", periods=len(values))
    return displacement(
        pd.DataFrame({"date": dates, header: values}).to_csv(index=False), **settings
    )


@pytest.mark.parametrize("values", ["totals", "increments", "positions"])
@pytest.mark.parametrize(
    ("line", "row", "message"),
    [
        ("2020-01-19,A,2.5O,\n", ("A", "2020-01-19", "unreadable cell"), "3: `2.5O` is not a num"),
        ("2020-02-30,A,2,\n", ("A", "2020-01-18", "unreadable date"), "1: `2020-02-30` is not a"),
        ("01/02/2020,A,x,\n", ("A", "2020-01-18", "unreadable date"), "1: `01/02/2020` is not a"),
        ("2202-02-01,A,2,\n", ("A", "2202-02-01", "dated in the future"), "3: the row is dated 2"),
        ("1820-02-01,A,2,\n", ("A", "1820-02-01", "dated before 1900"), "3: the row is dated 18"),
        ("2020-01-19,,2,\n", ("", "2020-01-19", "no station"), "2: the station is blank"),
        ("2020-01-19,A,2,5,ok\n", ("A", "2020-01-19", "more cells than the header"), "3: the row"),
        ("2020-01-19,A,2e7,\n", ("A", "2020-01-19", "out of range"), "3: 20000000 mm is not a"),
        ("2020-01-10,A,-2e7,\n", ("A", "2020-01-10", "out of range"), "3: -20000000 mm is not a"),
        ("2020-01-19,A,-7999,\n", ("A", "2020-01-19", "over-range code"), "3: `-7999` is a logg"),
        ("2020-01-19,A,1", ("A", "2020-01-19", "line cut off"), "3: the file breaks off"),
        ('2020-01-19,A,"1', ("A", "2020-01-19", "line cut off"), "3: the file breaks off"),
        ("2020-01-19,A", ("", "2020-01-19", "line cut off"), "3: the file breaks off"),
        ("2020-01-1", ("", "2020-01-18", "line cut off"), "3: the file breaks off"),
    ],
)
def test_a_bad_row_costs_that_row(line, row, message, values):
    table, findings = displacement(CLEAN + line, values=values)
    assert set_aside(table) == [row]
    assert used(table) == used(displacement(CLEAN, values=values)[0])
    assert f"a.csv, line 18, column {message}" in said(findings, "set aside", "warning")


def test_lines_are_counted_through_titles_and_cells_of_several_lines():
    text = f'Title\n\n{CLEAN}2020-01-19,A,2,"two\nlines"\n\n2020-01-20,A,x,\n'
    assert "line 23, column 3: `x`" in said(displacement(text)[1], "set aside")


@pytest.mark.parametrize("way", [1, -1], ids=["oldest first", "newest first"])
def test_an_undated_last_row_is_its_stations_newest(way):
    rows = [*ROWS, "2020-01-19,B,19,\n", "2020-O1-19,A,19,\n"]
    table, _ = displacement(HEADER + "".join(rows[::way]))
    assert set_aside(table.groupby("station").tail(1)) == [("A", "2020-01-18", "unreadable date")]


def test_rows_that_conflict_are_both_set_aside_and_an_exclusion_wins():
    text = CLEAN + "2020-01-12,A,70,\n2202-01-01,B,1,\n"
    conflicts = [("A", "2020-01-12", "conflicting values")] * 2
    table, findings = displacement(text, exclusions=[{"station": "b", "date": date(2202, 1, 1)}])
    assert set_aside(table) == [*conflicts, ("B", "2202-01-01", "excluded in the site file")]
    assert [line.split(",")[1] for line in said(findings, "set aside").splitlines()] == [
        " line 4",
        " line 18",
    ]


@pytest.mark.parametrize("quoted", ['"2020-01-13,A,13,', '2020-01-13,"A,13,', '2020-01-13,A,13,"5'])
@pytest.mark.parametrize("last_note", ["", '"', '"two\nlines"'])
def test_a_stray_quote_hides_no_row(quoted, last_note):
    text = CLEAN.replace("2020-01-13,A,13,", quoted).removesuffix("\n") + last_note + "\n"
    assert used(displacement(text)[0]) == used(displacement(CLEAN)[0])


def test_one_odd_date_or_mark_does_not_put_a_column_in_doubt():
    rows = [f"{day:02}/01/2020;{day}\n" for day in range(1, 29)]
    text = "".join(["date;disp_mm\n", *rows, "01/29/2020;29\n", "30/01/2020;1.234\n"])
    table, _ = displacement(text, station="A")
    assert set_aside(table) == [
        ("A", "2020-01-30", "unreadable " + what) for what in ("date", "cell")
    ]
    assert table["date"].dt.month.eq(1).all()


def test_a_dead_channel_stops_nothing_but_a_table_that_is_mostly_bad_does():
    text = "date,A_mm,B_mm,C_mm\n" + "".join(f"2020-01-{d},{d},ERR,ERR\n" for d in range(11, 29))
    assert len(used(displacement(text, layout="wide")[0])) == 18
    with pytest.raises(InputError, match=r"`ERR` is not a number.*36 of 36 rows"):
        displacement(text, layout="wide", ignore=["A"])


def test_one_unreadable_drop_costs_that_file():
    table, findings = displacement({"1.csv": CLEAN, "2.csv": "", "3.csv": b"PAR1.."})
    assert len(table) == len(ROWS)
    assert "2.csv is empty" in said(findings, "set aside", "warning")
    assert "3.csv is truncated" in said(findings, "set aside", "warning")


def test_names_that_the_table_lacks_are_reported():
    moment = {"station": "Z", "date": date(2020, 1, 12)}
    table, findings = displacement(CLEAN, stations=["A", "Y"], exclusions=[moment], resets=[moment])
    assert len(used(table)) == 8
    assert "`stations` names Y" in said(findings, "unread station", "warning")
    assert said(findings, "station", "warning").count("names Z") == 2


def test_the_future_begins_by_the_clock_of_the_zone():
    now = datetime.now(UTC)
    rows = [f"{now + timedelta(hours=hours):%F %H:%M},1\n" for hours in (-24, 0, 8, 13, 16)]
    for timezone, ahead in (None, 1), ("Asia/Shanghai", 2), ("UTC", 3):
        table, _ = displacement("".join(["date,disp_mm\n", *rows]), timezone=timezone)
        assert table["set_aside"].notna().sum() == ahead


@pytest.mark.parametrize(
    ("spelling", "date_format"),
    [("%Y-%m", None), ("%b %Y", None), ("%Y%m", None), ("%m/%Y", None), ("%b-%y", "%b-%y")],
)
def test_the_current_month_is_not_the_future(spelling, date_format):
    rows = [f"{date(2020, month, 1):{spelling}},{month}\n" for month in (1, 2, 3)]
    text = "".join(["date,disp_mm\n", *rows])
    table, _ = displacement(text, latest=datetime(2020, 2, 3), date_format=date_format)
    assert table["set_aside"].notna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([9900, 9950, 9999, 9999], 0),
        ([998, 998, 998, 998, 999.9], 0),
        ([7000, 7050, 7150, 7350, 7999], 0),
        ([-998.1, -998.7, -998.5, -999.9], 0),
        ([100, 101, 102, 7999, 7999, 105], 2),
        ([9999, 9999, 1, 2], 2),
        ([3000, 3001, 3002, 0, 3004, 7999], 1),
        ([0, 300, 600, -999.9], 1),
        ([1, 2, 3, 32767, 65535, 6999], 3),
    ],
)
def test_a_code_is_a_reading_only_where_it_continues_the_line(values, codes):
    for unit in "mm", "cm":
        table, _ = one_station(values, f"disp_{unit}")
        assert table["set_aside"].eq("set aside: over-range code").sum() == codes
        assert len(used(table)) == len(values) - codes


def test_a_code_that_is_listed_as_missing_is_always_missing():
    assert len(one_station([9900, 9950, 9999], missing=[9999])[0]) == 2


def test_a_code_across_the_sliding_direction_is_seen():
    text = "date,e_mm,n_mm\n2020-01-01,1,1\n2020-01-02,2,2\n2020-01-03,7999,3\n"
    table, _ = displacement(text, components={"east": "e", "north": "n"}, azimuth_deg=0)
    assert table["set_aside"].notna().tolist() == [False, False, True]


def test_a_driver_loses_its_codes_and_its_future():
    text = "date,rain_mm\n2020-01-01,2\n2020-01-02,999.9\n2020-01-03,0\n2202-01-01,1\n2202-01-02,\n"
    table, findings = driver("rainfall", text)
    assert table["rainfall_mm"].fillna(-1).tolist() == [2, -1, 0]
    assert len(said(findings, "set aside").splitlines()) == 2


@pytest.mark.parametrize("way", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("every", ["h", "10min"])
@pytest.mark.parametrize("zone", ["Europe/Zurich", "Australia/Lord_Howe", "Pacific/Chatham"])
def test_the_repeated_hour_is_read_in_order(zone, every, way):
    day = "2020-10-24" if zone.startswith("Europe") else "2020-04-04"
    times = pd.date_range(day, periods=200, freq=every, tz="UTC") + pd.Timedelta(hours=10)
    local = times.tz_convert(zone).tz_localize(None)
    rows = pd.DataFrame({"date": local, "A_mm": np.arange(200), "B_mm": np.arange(200)})
    text = rows[::way].to_csv(index=False)
    table, _ = displacement(text, layout="wide", timezone=zone)
    assert table["displacement_mm"].tolist() == [*range(200)] * 2
    assert table.groupby("station")["date"].diff().min() > pd.Timedelta(0)
    assert not set_aside(table)
    unzoned, _ = displacement(text, layout="wide")
    assert len(set_aside(unzoned)) == 2 * local.duplicated(keep=False).sum()


def test_what_begins_later_and_is_not_read_is_reported():
    drops = {
        "1.csv": "date,P1 (mm),Volts\n2020-01-01,1,12\n2020-01-02,2,12\n",
        "2.csv": "date,P1 (mm),Volts,P3,Rain (mm),Crew\n2020-01-03,3,12,40,1,two\n",
    }
    for settings in {"stations": {"P1": "P1"}}, {"column": "P1"}, {"layout": "wide"}:
        table, findings = displacement(drops, **settings)
        assert table["displacement_mm"].tolist() == [1, 2, 3]
        (message,) = said(findings, "unread station", "warning").splitlines()
        assert message.startswith("2.csv, line 2, column 4: `P3` has numbers from 2020-01-03 on")
        assert not displacement(drops, ignore=["p3"], **settings)[1]
        assert not displacement(drops, as_of=date(2020, 1, 2), **settings)[1]
    assert len(displacement(drops, stations={"P1": "P1", "P3": "P3"}, unit="mm")[0]) == 4

    text = CLEAN + "2020-01-18,C,1,\n"
    (message,) = said(displacement(text, stations=["A"])[1], "unread station").splitlines()
    assert "line 18, column 3: `C`" in message
    assert not displacement(text, stations=["A"], ignore=["C"])[1]


def test_a_date_column_is_never_paired_with_the_values_of_another():
    text = "time,Rain (mm),time,Rain (cm)\n2020-01-01,1,2021-01-01,2\n,,2021-01-02,3\n"
    assert driver("rainfall", text)[0]["rainfall_mm"].tolist() == [1, 20, 30]
    assert driver("rainfall", text, date_column=3)[0]["rainfall_mm"].tolist() == [20, 30]
    with pytest.raises(InputError, match="go with these dates"):
        driver("rainfall", text, date_column=3, column=2)
    mirrored = "A (mm),date,B (mm),date\n1,2020-01-01,2,2021-01-01\n"
    assert displacement(mirrored, layout="wide")[0]["date"].dt.year.tolist() == [2020, 2021]
    logged = "date,disp_mm,entry date\n2020-01-01,1,2021-01-01\n"
    assert displacement(logged, date_column=3)[0]["date"].dt.year.tolist() == [2021]
