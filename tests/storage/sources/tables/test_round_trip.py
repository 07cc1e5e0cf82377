"""Write one table in many forms, and read back the same values."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from table_helpers import displacement, driver, workbook

from slopecast.storage.errors import InputError

DAY_SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"]
DAY_SPELLINGS += ["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%Y年%m月%d日"]
HEADERS = [
    ("date", "station", "displacement_{}"),
    ("DATE", "Station ID", "Cumulative displacement ({})"),
    ("Timestamp", "Point", "Displacement [{}]"),
    ("测量时间", "点名", "累计位移（{}）"),
]


def truth(seed, timed):
    """Irregular surveys of two stations. The first day is a 28th, which tells day from month."""
    rng = np.random.default_rng(seed)
    days = np.append(0, rng.integers(1, 40, 11).cumsum())
    minutes = rng.integers(0, 1440, 12) * timed
    dates = pd.Timestamp("2019-12-28") + pd.to_timedelta(days * 1440 + minutes, unit="min")
    tables = [
        pd.DataFrame({"date": dates, "station": name, "displacement_mm": mm.round(1) - 19.95})
        for name in ("DX-01", "ZG118")
        for mm in [rng.gamma(1, 300, 12).cumsum()]
    ]
    return pd.concat(tables, ignore_index=True)


def assert_same(table, expected):
    assert table["date"].dtype == "datetime64[us]"
    assert table["date"].tolist() == expected["date"].tolist()
    assert table["station"].tolist() == expected["station"].tolist()
    np.testing.assert_allclose(table["displacement_mm"], expected["displacement_mm"], atol=1e-6)


@settings(max_examples=80, phases=[Phase.generate])
@given(st.data(), st.integers(0, 999))
def test_every_form_gives_the_same_readings(data, seed):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    time = pick("", " %H:%M", " %H:%M:%S", " %I:%M %p")
    expected = truth(seed, bool(time))
    kind, wide, header = pick("text", "text", "xlsx"), pick(False, True), pick(*HEADERS)
    unit, factor = pick(("mm", 1), ("cm", 10), ("m", 1000))
    mark, group = pick((".", ""), (",", ""), (".", ","), (",", "."), (",", " "))
    spelling, typed = pick(*DAY_SPELLINGS) + time, kind == "xlsx" and pick(True, False)
    sign, increments = pick(1, -1), pick(False, True)

    def number(mm):
        text = f"{mm / factor:,.5f}".translate({ord(","): group, ord("."): mark})
        return mm / factor if typed else text

    values = expected["displacement_mm"]
    if increments:
        values = values.groupby(expected["station"]).diff().fillna(values)
    cells = [number(sign * each) for each in values]
    dates = [
        each.to_pydatetime() if typed else each.strftime(spelling) for each in expected["date"]
    ]
    if wide:
        names = [header[0], f"DX-01 ({unit})", f"ZG118 ({unit})"]
        rows = list(map(list, zip(dates, cells[:12], cells[12:], strict=False)))
    else:
        names = [*header[:2], header[2].format(unit)]
        rows = list(map(list, zip(dates, expected["station"], cells, strict=True)))
    rows = rows[:: pick(1, -1)]
    rows[3:3] = pick([], [[]], [["", "", ""]], [names])
    rows = [*pick([], [["Slope 7, monthly"], [], ["Date", "2024-03-01"]]), names, *rows]
    rows += pick([], [[], ["Source: the survey office"]], [["Total", "", number(1.0)]])
    encoding = pick("utf-8", "utf-8-sig", "utf-16", "gb18030")
    if kind == "xlsx":
        content = workbook(Notes=[["Nothing here"]], Data=rows)
    else:
        text = io.StringIO()
        quoting, end = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick("\n", "\r\n", "\r")
        csv.writer(text, delimiter=pick(*",;\t|"), quoting=quoting, lineterminator=end).writerows(
            rows
        )
        content = text.getvalue().encode(encoding)

    table, findings = displacement(
        content,
        encoding=encoding if encoding == "gb18030" else None,
        layout="wide" if wide else "long",
        downslope="positive" if sign > 0 else "negative",
        values="increments" if increments else "totals",
    )
    assert_same(table, expected)
    assert {each.check for each in findings} <= {"gap", "skipped rows"}


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from(["us", "ns", "date", "text", "indexed"]))
def test_parquet_gives_the_same_readings(seed, dates):
    expected = truth(seed, dates != "date")
    written = expected.astype({"station": "category"})
    if dates == "indexed":
        written = written.set_index("date")
    else:
        times = expected["date"]
        written["date"] = {"date": times.dt.date, "text": times.astype(str)}.get(dates, times)
        written = written.astype({"date": "datetime64[ns]"}) if dates == "ns" else written
    assert_same(displacement(written.to_parquet())[0], expected)


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(1, 11), st.integers(0, 4))
def test_overlapping_drops_give_the_whole_table(seed, cut, overlap):
    expected = truth(seed, True)
    late = expected.groupby("station").cumcount()
    drops = {"1.csv": expected[late < cut + overlap], "2.csv": expected[late >= cut]}
    table, findings = displacement({name: each.to_csv(index=False) for name, each in drops.items()})
    assert_same(table, expected)
    assert {each.check for each in findings} <= {"gap"}


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(0, 58))
def test_no_conversion_depends_on_later_rows(seed, cut):
    rng = np.random.default_rng(seed)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1, 30, 60).cumsum(), unit="D")
    values = rng.gamma(0.5, 60, 60).cumsum() % 400
    text = pd.DataFrame({"date": dates, "value_mm": values}).to_csv(index=False)
    as_of = dates[cut].date()
    for read in (
        lambda **given: driver("rainfall", text, values="totals", **given),
        lambda **given: displacement(text, yearly_reset="10-01", values="positions", **given),
        lambda **given: displacement(
            text, values="increments", resets=[{"date": "2020-09-01"}], **given
        ),
    ):
        whole, replay = read(column="value")[0], read(column="value", as_of=as_of)[0]
        pd.testing.assert_frame_equal(replay, whole[: cut + 1])


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
def test_a_damaged_file_is_read_or_refused_by_name_and_never_crashes(kind):
    table, rng = truth(0, False), np.random.default_rng(0)
    content = {
        "csv": table.to_csv(index=False).encode(),
        "xlsx": workbook(Data=[list(table), *table.astype(str).to_numpy()]),
        "parquet": table.to_parquet(),
    }[kind]
    refusals = []
    for place in rng.integers(1, len(content), 15):
        for damaged in content[:place], content[:place] + rng.bytes(3) + content[place + 3 :]:
            try:
                displacement({"drop": damaged})
            except InputError as error:
                refusals.append(str(error))
    assert refusals
    assert all("drop" in each for each in refusals)
