"""Expectations that users add to a source."""

from datetime import date

import pytest
from table_helpers import displacement, driver, files_of, said

from slopecast.storage.site.tables import DisplacementSource
from slopecast.storage.sources.tables.read import read_displacement
from slopecast.tasks.ingest.suites import run_suite

TEXT = "date,station,displacement_cm\n" + "".join(
    f"2020-01-0{day},{name},{day * pace}\n"
    for day in (1, 2, 3)
    for name, pace in zip("AB", (1, 5), strict=True)
)
BETWEEN = {"type": "expect_column_values_to_be_between", "column": "displacement_mm"}


def test_the_unexpected_rows_are_named_and_stay_in_use():
    source = DisplacementSource(path="", expectations=[BETWEEN | {"max_value": 60}])
    parsed = read_displacement(files_of(TEXT + "2020-01-04,B,7999\n"), source)
    checks, findings = run_suite(parsed)
    assert checks.iloc[-1][["success", "unexpected_count"]].tolist() == [False, 2]
    first, second = (finding for finding in findings if finding.check == "expectation")
    assert first.message.startswith("a.csv, line 5, column 3: `expect_column_values_to_be_between(")
    assert second.message.endswith("by 150 mm on 2020-01-03.")
    assert (second.station, second.date.day, second.severity) == ("B", 3, "warning")
    assert parsed.table["set_aside"].isna().sum() == 6


@pytest.mark.parametrize(
    ("stated", "lines"),
    [
        (BETWEEN | {"max_value": 25, "station": "a"}, [6]),
        (BETWEEN | {"max_value": 120, "mostly": 0.5}, []),
        (BETWEEN | {"column": "date", "min_value": date(2020, 1, 2)}, [2, 3]),
        (
            {"type": "expect_column_values_to_match_regex", "column": "station", "regex": "A{1}"},
            [3, 5, 7],
        ),
        ({"type": "expect_compound_columns_to_be_unique", "column_list": ["date", "station"]}, []),
    ],
)
def test_kinds_of_expectation(stated, lines):
    messages = said(displacement(TEXT, expectations=[stated])[1], "expectation").splitlines()
    assert [message.split(",")[1] for message in messages] == [f" line {line}" for line in lines]


def test_an_expectation_of_a_whole_column_says_what_it_found():
    stated = {"type": "expect_column_max_to_be_between", "column": "rainfall_mm", "max_value": 5}
    findings = driver("rainfall", "date,rain_mm\n2020-01-01,8\n", expectations=[stated])[1]
    assert said(findings, "expectation").endswith("is not met: found 8.0.")


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"type": "expect_column_value_to_be_betwen"}, "closest is `expect_column_values_to_be_b"),
        (BETWEEN | {"max_value": 1, "maximum": 1}, "maximum extra fields not permitted"),
        (BETWEEN, "min_value and max_value cannot both be None"),
        (BETWEEN | {"column": "speed", "max_value": 1}, 'column "speed" in BatchData does not'),
        (BETWEEN | {"max_value": 1, "station": "Z"}, "no usable row"),
    ],
)
def test_a_mistake_is_explained_and_costs_no_reading(stated, cause):
    table, findings = displacement(TEXT, expectations=[stated, BETWEEN | {"max_value": 140}])
    mistake, next_one = said(findings, "expectation", "warning").splitlines()
    assert cause in mistake
    assert "The columns are date, station, displacement_mm." in mistake
    assert "line 7" in next_one
    assert len(table) == 6
