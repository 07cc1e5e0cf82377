import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from slopecast.models.record.alignment import align, aligned_table, stopped_stations
from slopecast.models.record.drivers import LATEST_NDVI, NDVI, RAINFALL, RESERVOIR
from slopecast.models.record.periods import period_end, period_number
from slopecast.models.record.screening import screen
from slopecast.storage.store.objects import encode


def readings(dates, station="A", levels=None):
    dates = pd.DatetimeIndex(dates).as_unit("us")
    levels = np.arange(len(dates), dtype=float) if levels is None else levels
    return pd.DataFrame({"date": dates, "station": station, "displacement_mm": levels})


def rain(values, start="2020-01-01", frequency="D"):
    dates = pd.date_range(start, periods=len(values), freq=frequency)
    return pd.DataFrame({"date": dates, RAINFALL: values, "blank": np.isnan(values)})


def aligned(table, step="month", clock=None, blank=None, **drivers):
    clock = pd.Timestamp(clock or table["date"].max())
    return align(screen(table)[0], drivers, step, clock, blank)


MONTH_ENDS = readings(pd.date_range("2020-01-31", periods=3, freq="ME"))


@given(st.datetimes(pd.Timestamp("1950"), pd.Timestamp("2100")))
def test_periods_end_where_pandas_ends_them(moment):
    for step, frequency in ("month", "M"), ("week", "W-SUN"), ("day", "D"):
        expected = pd.Period(moment, frequency).end_time.date()
        assert period_end(period_number(moment, step), step) == np.datetime64(expected)


def test_a_period_takes_its_last_reading_and_velocity_uses_true_time():
    record = aligned(readings(["2020-01-05", "2020-01-21", "2020-02-29"], levels=[0.0, 1, 79]))
    table = aligned_table(record)
    assert table["displacement_mm"].tolist() == [1, 79]
    assert table["reading_time"][0] == pd.Timestamp("2020-01-21")
    assert record.at(-1).increments_mm[1, 0] == pytest.approx(78 / 39 * 29)


@pytest.mark.parametrize(
    ("dates", "clock", "last_closed"),
    [
        (pd.date_range("2020-01-01", "2020-04-29"), None, "2020-03-31"),
        (pd.date_range("2020-01-01", "2020-04-30"), None, "2020-04-30"),
        (["2020-01-15", "2020-02-14", "2020-03-16"], None, "2020-03-31"),
        (["2020-01-01", "2020-02-01", "2020-03-01"], None, "2020-03-31"),
        (["2020-01-31", "2020-02-29", "2020-03-31"], "2020-04-15", "2020-03-31"),
    ],
)
def test_a_period_is_closed_once_no_reading_is_due_in_it(dates, clock, last_closed):
    assert aligned(readings(dates), clock=clock).dates[-1] == np.datetime64(last_closed)


def test_a_period_stays_open_for_a_station_that_is_read_later_in_the_month():
    early = readings(["2020-01-10", "2020-02-10", "2020-03-10"], "A")
    late = readings(["2020-01-25", "2020-02-25"], "B")
    assert aligned(pd.concat([early, late], ignore_index=True)).dates[-1] == np.datetime64(
        "2020-02-29"
    )


def test_a_station_stops_after_three_of_its_intervals():
    dates = pd.date_range("2020-01-31", periods=12, freq="ME")
    table = pd.concat([readings(dates, "A"), readings(dates[:8], "B")], ignore_index=True)
    assert aligned(table).reporting[7:, 1].tolist() == [True, True, True, False, False]
    assert [each.station for each in stopped_stations(screen(table)[0], dates[-1])] == ["B"]


def test_a_partly_covered_period_never_passes_for_a_dry_one():
    daily = rain(np.r_[np.zeros(31), np.zeros(29), np.ones(31)]).drop(index=[40, 70])
    totals = aligned(MONTH_ENDS, rainfall_mm=daily).drivers[RAINFALL]
    np.testing.assert_array_equal(totals, [0, np.nan, 30])


@pytest.mark.parametrize(
    ("first_day", "blank", "february"),
    [(1.0, None, 0), (0.0, None, np.nan), (0.0, "dry", 0), (1.0, "missing", np.nan)],
)
def test_blank_rain_is_dry_only_where_the_gauge_never_writes_zero(first_day, blank, february):
    daily = rain(np.r_[first_day, np.ones(30), np.full(29, np.nan), np.ones(31)])
    totals = aligned(MONTH_ENDS, blank=blank, rainfall_mm=daily).drivers[RAINFALL]
    np.testing.assert_array_equal(totals[1], february)


def test_coverage_follows_the_sources_own_cadence():
    monthly = rain(np.array([10.0, 0, 30]), "2020-01-01", "MS")
    # What a lone first reading covers could be told only from later ones.
    assert aligned(MONTH_ENDS, rainfall_mm=monthly).drivers[RAINFALL].tolist() == pytest.approx(
        [np.nan, 0, 30], nan_ok=True
    )
    weekly = aligned(MONTH_ENDS, "week", rainfall_mm=monthly)
    assert weekly.drivers[RAINFALL].isna().all()


def test_a_forecast_sees_ndvi_only_once_it_is_published():
    months = pd.DataFrame({"date": MONTH_ENDS["date"], NDVI: [0.1, 0.2, 0.3]})
    months["available_on"] = months["date"] + pd.Timedelta(days=20)
    record = aligned(MONTH_ENDS, ndvi=months)
    assert aligned_table(record)[NDVI].tolist() == [0.1, 0.2, 0.3]
    assert list(record.at(-1).drivers) == [LATEST_NDVI]
    np.testing.assert_array_equal(record.at(-1).drivers[LATEST_NDVI], [np.nan, 0.1, 0.2])


@settings(max_examples=12)
@example(193, "week")
@given(st.integers(0, 999), st.sampled_from(["month", "week"]))
def test_the_history_at_an_origin_is_that_of_the_record_cut_there(seed, step):
    random = np.random.default_rng(seed)
    days = pd.date_range("2020-01-01", periods=420)
    stations = []
    for name, span in ("late", days[150:]), ("stops", days[:250]), ("whole", days):
        dates = span[random.random(len(span)) < 0.15]
        levels = np.cumsum(random.normal(2, 2, len(dates)))
        levels[random.integers(len(dates), size=4)] += random.choice([-700, 700], 4)
        levels[random.integers(len(dates)) :] -= 300
        stations.append(readings(dates, name, levels))
    table = pd.concat(stations, ignore_index=True)
    values = np.where(random.random(420) < 0.5, np.nan, random.gamma(2, 4, 420))
    values[random.integers(420)] = 0
    level = pd.DataFrame({"date": days, RESERVOIR: random.normal(150, 5, 420)})[100::3]
    drivers = {RAINFALL: rain(values), RESERVOIR: level}

    whole = aligned(table, step, **drivers)
    for origin in random.integers(1, len(whole), size=5):
        end = pd.Timestamp(whole.dates[origin])
        cut = {name: each[each["date"] <= end] for name, each in drivers.items()}
        replay = aligned(table[table["date"] <= end], step, end, **cut)
        assert encode(replay.at(-1)) == encode(whole.at(origin))
        assert encode(whole.until(origin).at(-1)) == encode(whole.at(origin))
        reporting = whole.reporting[origin, whole.begun(origin)]
        assert replay.reporting[-1].tolist() == reporting.tolist()
