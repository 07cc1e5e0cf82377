from datetime import date, datetime

import pytest
from prefect import flow

from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource, RainfallSource
from slopecast.storage.store.store import Store
from slopecast.tasks.ingest import suites, validate
from slopecast.tasks.ingest.validate import load_displacement, load_driver

pytestmark = pytest.mark.usefixtures("prefect_server")

SURVEYS = "date,station,displacement_mm\n" + "".join(
    f"2020-{month:02}-28,A,{month * 10}\n" for month in (1, 2, 3, 4, 7)
)


@pytest.fixture
def load(tmp_path):
    """Write a table, load it in a flow, and give its outputs' values."""
    store = Store(str(tmp_path / "store"))

    def run(text, as_of=None, rain=False, name="table.csv"):
        path = tmp_path / name
        if text is not None:
            path.write_text(text)

        @flow
        def loading():
            if rain:
                source = RainfallSource(path=str(path))
                return load_driver(store, "rainfall", source, as_of, datetime(2020, 3, 1))
            return load_displacement(store, DisplacementSource(path=str(path)), as_of)

        return {name: store.get(ref) for name, ref in vars(loading()).items()}

    return run


def failed(outputs):
    checks = outputs["checks"].query("not success")
    return dict(zip(checks["expectation"], checks["unexpected_count"], strict=True))


def test_a_gap_is_reported_and_an_unchanged_table_is_not_checked_again(load, monkeypatch):
    outputs = load(SURVEYS)
    assert outputs["table"]["displacement_mm"].tolist() == [10, 20, 30, 40, 70]
    assert failed(outputs) == {"readings have no gaps": 1}
    assert outputs["findings"]["check"].tolist() == ["gap"]
    assert [(file["name"], file["size"]) for file in outputs["files"]] == [
        ("table.csv", len(SURVEYS))
    ]
    monkeypatch.setattr(suites, "run_suite", None)
    assert load(SURVEYS)["table"].equals(outputs["table"])


def test_an_unusable_table_stops_the_run_and_writes_nothing_but_spares_a_replay(load, tmp_path):
    broken = SURVEYS + "".join(f"2020-08-{day},A,8O\n" for day in range(20, 29))
    with pytest.raises(InputError, match=r"table.csv, line 7, column 3: `8O` .* Correct it"):
        load(broken)
    with pytest.raises(InputError, match="no reading to use up to 2019-01-01"):
        load(broken, as_of=date(2019, 1, 1))
    assert not (tmp_path / "store").exists()
    assert len(load(broken, as_of=date(2020, 4, 28))["table"]) == 4


def test_the_clock_enters_the_key_only_while_a_row_lies_ahead_of_it(load, monkeypatch):
    def reasons_on(day):
        monkeypatch.setattr(validate, "latest_possible", lambda _: day)
        return load(SURVEYS)["table"]["set_aside"].dropna().tolist()

    assert reasons_on(datetime(2020, 7, 1)) == ["set aside: dated in the future"]
    monkeypatch.setattr(suites, "run_suite", None)
    assert reasons_on(datetime(2020, 8, 1)) == reasons_on(datetime(2021, 8, 1)) == []


def test_a_replay_of_a_day_to_come_is_refused(load):
    with pytest.raises(InputError, match="2190-01-01 is in the future"):
        load(SURVEYS, as_of=date(2190, 1, 1))


def test_a_bad_driver_cell_is_missing_and_reported(load):
    outputs = load(
        "date,rainfall_mm\n2020-01-01,1\n2020-01-02,.0.7\n2020-01-03,-4\n2020-01-04,0\n", rain=True
    )
    assert outputs["table"]["rainfall_mm"].isna().tolist() == [False, True, True, False]
    assert set(outputs["findings"]["check"]) >= {"set aside", "freshness"}
    assert set(outputs["findings"]["severity"]) == {"warning"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "There is no file"),
        ("date,wind\n2020-01-01,3\n", "no column for rainfall"),
        ("date,rainfall_mm\n", "no reading to use"),
        ("date,rain_mm\n" + "".join(f"2020-01-{d:02},{d}\n" for d in range(1, 29)), "counter"),
    ],
)
def test_an_unusable_driver_is_an_error_finding_and_an_empty_table(load, text, cause):
    outputs = load(text, rain=True)
    assert outputs["table"].empty
    assert list(outputs["table"]) == ["date", "rainfall_mm", "blank"]
    assert cause in outputs["findings"].query("severity == 'error'")["message"].item()
    assert failed(outputs)
