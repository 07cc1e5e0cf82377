"""Published files, read unedited through the example site files and through `init`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from table_helpers import displacement, driver, judged, said, workbook

from slopecast.storage.site import open_site
from slopecast.storage.sources.files import fetch
from slopecast.storage.sources.tables.read import read_displacement, read_driver
from slopecast.tasks.ingest.describe import describe_files

EXAMPLES = Path(__file__).parents[4] / "examples"
# Where the tidy copies differ on purpose: they guess at the cell `.0.7`, and drop the rain of the
# day on which a counter restarts.
DIFFERENCES = {
    ("bazimen", "rainfall"): ["2007-02-09"],
    ("cleveland_corral", "rainfall"): ["2006-10-01", "2015-10-01"],
}


def read_site(folder):
    site, _ = open_site(folder)
    tables = {"displacement": read_displacement(fetch(site.displacement.path), site.displacement)}
    tables |= {
        driver.name: read_driver(fetch(each.path), each) for driver, each in site.drivers.items()
    }
    return {name: judged(parsed) for name, parsed in tables.items()}


@pytest.fixture
def example(reference_data, tmp_path):
    def link(name):
        shutil.copy(EXAMPLES / name / "site.toml", tmp_path)
        for file in (reference_data / "as_published" / name).iterdir():
            (tmp_path / file.name).symlink_to(file)
        return tmp_path

    return link


@pytest.mark.parametrize("folder", sorted(EXAMPLES.glob("*/")), ids=lambda folder: folder.name)
def test_example_site_files_are_valid(folder):
    assert open_site(folder)[0].name == folder.name


@pytest.mark.parametrize("site", ["baishuihe", "bazimen", "cleveland_corral", "qili"])
def test_published_files_agree_with_the_tidy_sites(site, example, reference_data):
    for name, (table, findings) in read_site(example(site)).items():
        tidy = pd.read_csv(reference_data / "sites" / site / f"{name}.csv", parse_dates=["date"])
        column, keys = tidy.columns[-1], [key for key in ("date", "station") if key in tidy]
        both = table.merge(tidy, on=keys, how="outer").fillna(
            {f"{column}_x": -1e6, f"{column}_y": -1e6}
        )
        rounding = 0.00051 if column.endswith("_m") else 0.051
        differing = both["date"][(both[f"{column}_x"] - both[f"{column}_y"]).abs() > rounding]
        assert differing.astype(str).tolist() == DIFFERENCES.get((site, name), [])
        assert not [each for each in findings if each.severity == "error"]


def test_the_mistyped_rain_cell_is_missing_and_reported(example):
    table, findings = read_site(example("bazimen"))["rainfall"]
    day = table.set_index("date").loc["2007-02-09"]
    assert pd.isna(day["rainfall_mm"])
    assert not day["blank"]
    assert "sheet 降雨量, row 41, cell B41: `.0.7`" in said(findings, "set aside")


def test_chambon_is_turned_oldest_first_and_keeps_its_times(example):
    table, _ = read_site(example("chambon"))["displacement"]
    assert len(table) == 24
    assert table["date"].is_monotonic_increasing
    assert table["displacement_mm"].idxmax() == 23
    assert table["date"].dt.hour.gt(0).all()


def test_the_gaps_that_were_filled_at_qili_are_found(reference_data):
    content = (reference_data / "as_published/qili/data.xlsx").read_bytes()
    for name, column, run in ("rainfall", "RL", 49), ("groundwater_level", "GL", 16):
        assert f"{run} readings" in said(driver(name, content, column=column)[1], "filled values")


def test_ncdc_months_and_moving_stations():
    def sheet(stations, rows):
        titles = [cell for name in stations for cell in (f"点名:{name}（中部）", "", "", "")]
        headers = ["ΔX(mm)", "ΔY(mm)", "ΔF(mm)", "方向(°)"] * len(stations)
        return [["测量时间", *titles], ["", *headers], *rows, ["年变化量", 1, 1, 1, 1]]

    first = [[month, 3, 4, mm, 0] for month, mm in [(2006.12, 0), (2007.1, 1), (2007.1, 10)]]
    second = [[2007.12, *[9] * 8], [2008.1, 3, 4, 5, 0, 3, 4, 13, 0]]
    content = workbook(
        **{"2007年": sheet("A", first), "草稿": [[1]], "2008年": sheet("BA", second)}
    )
    table, _ = displacement(content, layout="ncdc")
    assert table.iloc[:, :3].astype({"date": str}).to_numpy().tolist() == [
        ["2007-01-31", "A", 1],
        ["2007-10-31", "A", 10],
        ["2008-01-31", "A", 13],
        ["2008-01-31", "B", 5],
    ]
    eastward = displacement(content, layout="ncdc", azimuth_deg=90)[0]
    assert eastward["displacement_mm"].tolist() == pytest.approx([4] * 4)


def init(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    text = describe_files([folder / name for name in files], folder / "site.toml")
    (folder / "site.toml").write_text(text)
    return text


def test_init_writes_a_site_file_that_reads_the_files(tmp_path):
    drop = 'Date;"A ""1""\n[x] (cm)";B (cm)\n2020-{0}-15;{0},5;1\n'
    text = init(
        tmp_path,
        {
            "survey-01.csv": drop.format("01"),
            "survey-02.csv": drop.format("02"),
            "rain.csv": "date,value\n2020-01-01,3\n",
        },
    )
    tables = read_site(tmp_path)
    assert tables["displacement"][0]["displacement_mm"].tolist() == [15, 25, 10, 10]
    assert tables["rainfall"][0]["rainfall_mm"].tolist() == [3]
    assert 'path = "survey*.csv"' in text
    assert "CHECK: These columns were taken for stations" in text
    assert 'unit = "mm" # CHECK' in text


def test_init_marks_a_day_order_that_it_cannot_tell(tmp_path):
    text = init(tmp_path, {"a.csv": "date,station,displacement_mm\n01/02/2020,A,1\n"})
    assert "CHECK: a.csv, line 2" in text
    assert open_site(tmp_path)[0].displacement.date_order is None


@pytest.mark.parametrize("site", ["baishuihe", "chambon", "cleveland_corral", "qili"])
def test_init_finds_the_displacement_in_published_files(site, example):
    folder = example(site)
    expected = read_site(folder)["displacement"][0]
    text = describe_files(
        sorted(set(folder.iterdir()) - {folder / "site.toml"}), folder / "site.toml"
    )
    (folder / "site.toml").write_text(text)
    assert set(read_site(folder)["displacement"][0]["date"]) == set(expected["date"])
    assert ("fall to about zero" in text) == (site == "cleveland_corral")


@pytest.mark.parametrize("blank", ["", "NA"])
def test_init_keeps_a_station_that_starts_late(tmp_path, blank):
    days = pd.date_range("2020-01-01", periods=300)
    rows = [f"{day:%F},{n},{n - 290 if n > 290 else blank},\n" for n, day in enumerate(days)]
    init(tmp_path, {"survey.csv": "".join(["Date,A (mm),B (mm),Notes\n", *rows])})
    counts = read_site(tmp_path)["displacement"][0]["station"].value_counts()
    assert counts.to_dict() == {"A": 300, "B": 9}


def test_init_gives_two_sites_in_one_folder_a_name_each(tmp_path):
    init(tmp_path, {"survey.csv": "date,station,displacement_mm\n2020-01-31,A,1\n"})
    assert 'name = "east"' in describe_files([tmp_path / "survey.csv"], tmp_path / "east.toml")


def test_what_init_writes_follows_a_new_column(tmp_path):
    init(tmp_path, {"d.csv": "date,P1 (mm),Battery\n2020-01-01,1,12.5\n2020-01-02,2,12.4\n"})
    (tmp_path / "d.csv").write_text(
        "date,P1 (mm),Battery,P2 (mm)\n2020-01-01,1,12.5,\n2020-01-02,2,12.4,7\n"
    )
    table, findings = read_site(tmp_path)["displacement"]
    assert table["station"].tolist() == ["P1", "P1", "P2"]
    assert not said(findings, "unread station")


def test_years_of_rain_that_stand_side_by_side(reference_data, tmp_path):
    file = reference_data / "as_published/open_pit/rainfall.xlsx"
    (tmp_path / "site.toml").write_text(describe_files([file], tmp_path / "site.toml"))
    source = open_site(tmp_path)[0].rainfall
    table = read_driver(fetch(source.path), source).table.dropna()
    tidy = pd.read_csv(reference_data / "sites/open_pit/rainfall.csv", parse_dates=["date"])
    table = table[table["date"] <= tidy["date"].max()]
    assert table["date"].tolist() == tidy["date"].tolist()
    assert table["rainfall_mm"].tolist() == pytest.approx(tidy["rainfall_mm"].tolist())


@pytest.mark.parametrize(("station", "encoding"), [("Säge", "cp1252"), ("测点一", "gb18030")])
def test_init_writes_down_the_encoding_that_it_guesses(tmp_path, station, encoding):
    file = tmp_path / "d.csv"
    file.write_text(f"date,station,displacement_mm\n2020-01-01,{station},1\n", encoding)
    text = describe_files([file], tmp_path / "site.toml")
    (tmp_path / "site.toml").write_text(text, "utf-8")
    assert f'encoding = "{encoding}" # CHECK' in text
    assert read_site(tmp_path)["displacement"][0]["station"].item() == station
