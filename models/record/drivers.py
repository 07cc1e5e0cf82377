"""What drives a slope, and how each driver is brought onto a site's periods.

A period uses no later reading.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from slopecast.models.arrays import Dates

from .periods import Step, period_days, period_end, period_number, usual_interval_days

RAINFALL = "rainfall_mm"
MAX_RAINFALL = "max_rainfall_mm"  # The wettest day of the period.
RESERVOIR = "reservoir_level_m"
GROUNDWATER = "groundwater_level_m"
NDVI = "ndvi"  # The month's own value, which is published weeks after the month ends.
LATEST_NDVI = "latest_ndvi"  # The newest value that had been published by the period's end.
# Marks rain as it was understood before the record's first zero showed that blanks are not dry.
PROVISIONAL = "provisional_"

Blank = Literal["dry", "missing"]


@dataclass(frozen=True)
class Driver:
    """A series that may move a slope, read from a table. NDVI, from rasters, is not one."""

    # Its section in the site file, its argument in the Python API, and its source in `findings`.
    name: str
    # Its column in `aligned` and in a scenario, and its key in `History.drivers`.
    column: str
    # An amount is summed over a period, and a level is averaged.
    kind: Literal["amount", "level"]
    unit: str
    # What a sentence calls it.
    label: str


DRIVERS = (
    Driver("rainfall", RAINFALL, "amount", "mm", "rain"),
    Driver("reservoir_level", RESERVOIR, "level", "m", "reservoir level"),
    Driver("groundwater_level", GROUNDWATER, "level", "m", "groundwater level"),
)
DRIVER_BY_COLUMN = {driver.column: driver for driver in DRIVERS}

_RAIN_COVERAGE = 0.9
_LEVEL_COVERAGE = 0.5
_NDVI_EXPIRES = pd.Timedelta(days=124)


def align_driver(
    column: str, table: pd.DataFrame, dates: Dates, step: Step, blank: Blank | None
) -> pd.DataFrame:
    """The columns that a driver's table, or NDVI's, gives: a row for each period in `dates`."""
    if column == NDVI:
        return align_ndvi(table, dates)
    if DRIVER_BY_COLUMN[column].kind == "amount":
        return align_rainfall(table, dates, step, blank)
    return align_level(table, column, dates, step)


def align_rainfall(
    rain: pd.DataFrame, dates: Dates, step: Step, blank: Blank | None = None
) -> pd.DataFrame:
    """Each period's total and wettest day, from date, rainfall_mm and optionally `blank`."""
    values = rain.set_index("date")[RAINFALL]
    if "blank" not in rain or not rain["blank"].any() or blank == "missing":
        return _rain_totals(values, dates, step)
    as_dry = _rain_totals(values.mask(rain["blank"].to_numpy(), 0.0), dates, step)
    if blank == "dry":
        return as_dry
    as_missing = _rain_totals(values, dates, step)
    if len(values) < 2 or values.index[1] - values.index[0] > pd.Timedelta(days=1):
        return as_missing
    first_year = values[: values.index[0] + pd.Timedelta(days=364)]
    if not first_year.eq(0).any():
        return as_dry
    first_zero = first_year.eq(0).idxmax().normalize()
    return as_missing.join(as_dry[as_dry.index < first_zero].add_prefix(PROVISIONAL))


def align_planned_rainfall(rain: pd.DataFrame, dates: Dates, step: Step) -> pd.DataFrame:
    """`align_rainfall` for a plan. It is known whole, so later rows tell what the first covers."""
    values = rain.set_index("date")[RAINFALL]
    first_days = (
        (values.index[1] - values.index[0]) / pd.Timedelta(days=1) if len(values) > 1 else 1
    )
    return _rain_totals(values, dates, step, first_days)


def align_level(levels: pd.DataFrame, column: str, dates: Dates, step: Step) -> pd.DataFrame:
    """Each period's mean level, where at least half of the readings due in it were taken."""
    values = levels.set_index("date")[column]
    periods = _periods(values, step)
    covered = periods["taken"] >= _LEVEL_COVERAGE * periods["due"].round().fillna(1)
    return periods["mean"].where(covered).reindex(dates).to_frame(column)


def align_ndvi(months: pd.DataFrame, dates: Dates) -> pd.DataFrame:
    """Each period's monthly NDVI, and the newest one that a forecast made then could use."""
    index = pd.DatetimeIndex(dates).as_unit("us")
    months = months.dropna(subset=NDVI).sort_values(["available_on", "date"])
    monthly = months.set_index("date")[NDVI].reindex(index + pd.offsets.MonthEnd(0))
    # An old month that is published late does not displace a newer one.
    newest = months[months["date"] == months["date"].cummax()]
    published = newest.drop_duplicates("available_on", keep="last").set_index("available_on")[NDVI]
    published.index = pd.DatetimeIndex(published.index).as_unit("us")
    latest = published.reindex(index, method="ffill", tolerance=_NDVI_EXPIRES)
    return pd.DataFrame({NDVI: monthly.to_numpy(), LATEST_NDVI: latest.to_numpy()}, index=index)


def _rain_totals(
    values: pd.Series, dates: Dates, step: Step, first_days: float = np.nan
) -> pd.DataFrame:
    periods = _periods(values, step, first_days)
    # Totals over spans longer than a period cannot be split: no whole reading is due in one.
    due = periods["due"].where(periods["due"] > 0.75).round()
    # A few missing days are tolerated, but never make a period dry.
    covered = periods["taken"] >= np.where(periods["sum"] > 0, _RAIN_COVERAGE, 1.0) * due
    daily = values.groupby(values.index.normalize()).sum()
    wettest = daily.groupby(period_end(period_number(daily.index, step), step)).max()
    totals = {
        RAINFALL: periods["sum"].where(covered),
        MAX_RAINFALL: wettest.where(covered & (periods["interval_days"] <= 1)),
    }
    return pd.DataFrame(totals).reindex(dates)


def _periods(values: pd.Series, step: Step, first_days: float = np.nan) -> pd.DataFrame:
    """Per period: the sum and mean, and how many readings were taken and due."""
    table = pd.DataFrame({"value": values, "interval_days": usual_interval_days(values.index)})
    periods = table.groupby(period_end(period_number(values.index, step), step)).agg(
        sum=("value", "sum"),
        mean=("value", "mean"),
        taken=("value", "count"),
        interval_days=("interval_days", "last"),
    )
    # A first reading that is alone in its period has no interval yet, unless `first_days` gives it.
    periods["interval_days"] = periods["interval_days"].fillna(first_days)
    days = period_days(periods.index.to_numpy(), step)
    return periods.assign(due=days / periods["interval_days"])
