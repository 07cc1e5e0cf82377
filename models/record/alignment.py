"""Put screened readings and drivers on one calendar."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slopecast.models.arrays import Dates
from slopecast.models.findings import Finding

from .drivers import (
    PROVISIONAL,
    Blank,
    align_driver,
)
from .periods import STOPPED_AFTER_INTERVALS, Step, day_number, period_end, period_number
from .record import Record
from .screening import ACCEPTED, AXES, HELD, SPIKE

# Surveys do not keep to the day, so the next one is due within this share of the usual interval.
_SLACK = 0.1
# Readings that were taken, whatever was made of them. The others play no part in the record.
_SCREENED = [ACCEPTED, HELD, SPIKE]


def align(
    readings: pd.DataFrame,
    drivers: Mapping[str, pd.DataFrame],
    step: Step,
    clock: pd.Timestamp,
    blank: Blank | None = None,
) -> Record:
    """The closed periods at `clock`, from screened readings and driver tables by column name."""
    closing = _closing_readings(readings, step)
    first = int(period_number(closing["date"].min(), step))
    dates = period_end(np.arange(first, _last_closed(closing, step, clock) + 1), step)
    closed = closing[period_number(closing["date"], step) < first + len(dates)]
    return Record(step, closed.reset_index(drop=True), _align_drivers(drivers, dates, step, blank))


def aligned_table(record: Record) -> pd.DataFrame:
    """One row for each station and period, from its first accepted reading to its last."""
    columns = ["date", "station", "displacement_mm", "reading_time"]
    drivers = record.drivers.loc[:, ~record.drivers.columns.str.startswith(PROVISIONAL)]
    if not len(record):
        return drivers.reindex(columns=[*columns, *drivers.columns.drop("date")])
    history = record.at(-1)
    read = np.isfinite(history.displacement_mm)
    in_service = np.maximum.accumulate(read) & np.maximum.accumulate(read[::-1])[::-1]
    station, period = np.nonzero(in_service.T)
    values = [
        drivers["date"].to_numpy()[period],
        np.array(history.stations)[station],
        history.displacement_mm[period, station],
        pd.to_datetime(history.reading_day[period, station], unit="D").round("s").as_unit("us"),
    ]
    return pd.DataFrame(dict(zip(columns, values, strict=True))).merge(drivers, on="date")


def stopped_stations(readings: pd.DataFrame, clock: pd.Timestamp) -> list[Finding]:
    """Report each station that lags the clock by three of its usual intervals."""
    # Only the stations' column is filtered, which spares a copy of a logger's whole record.
    used = readings["station"][readings["status"].isin(_SCREENED)]
    last = _last_readings(readings.loc[used.drop_duplicates(keep="last").index], clock)
    return [
        Finding(
            "displacement",
            "stopped",
            "warning",
            f"{row.station} has stopped: its last reading is of {row.date:%Y-%m-%d}. "
            "It is not forecast until it is read again.",
            row.station,
            row.date,
        )
        for row in last[last["stopped"]].itertuples()
    ]


def _closing_readings(readings: pd.DataFrame, step: Step) -> pd.DataFrame:
    """Keep each period's last undisputed reading, and those whose verdict changed."""
    undisputed = (readings["accepted_from"] == readings["date"]) & readings["accepted_until"].isna()
    plain = np.flatnonzero(undisputed)
    periods = period_number(readings["date"].to_numpy()[plain], step)
    stations = pd.factorize(readings["station"])[0][plain]
    closes = np.append((np.diff(periods) != 0) | (np.diff(stations) != 0), True)[: len(plain)]
    keep = np.array((~undisputed | readings["after_offset"]) & readings["status"].isin(_SCREENED))
    keep[plain[closes]] = True
    closing = readings[keep].drop(columns=["status", *AXES], errors="ignore")
    return closing.astype({"station": "str"})


def _last_readings(readings: pd.DataFrame, clock: pd.Timestamp) -> pd.DataFrame:
    last = readings.groupby("station", observed=True).tail(1)
    lag_days = day_number(clock) - day_number(last["date"])
    return last.assign(stopped=lag_days >= STOPPED_AFTER_INTERVALS * last["usual_interval_days"])


def _last_closed(readings: pd.DataFrame, step: Step, clock: pd.Timestamp) -> int:
    """The clock's period once it reaches its last day or no reading is due in it; else the last."""
    current = int(period_number(clock, step))
    last_day = day_number(period_end(current, step))
    last = _last_readings(readings, clock)
    read = period_number(last["date"], step) == current
    days, usual = day_number(last["date"]), last["usual_interval_days"].fillna(0).to_numpy()
    due = days + usual * np.where(read, 1 + _SLACK, 1 - _SLACK)
    overdue = days + usual * (1 + _SLACK) < day_number(clock)
    awaited = (due < last_day + 1) & ~overdue
    closed = day_number(clock) >= last_day or (read.any() and not awaited.any())
    return current if closed else current - 1


def _align_drivers(
    drivers: Mapping[str, pd.DataFrame], dates: Dates, step: Step, blank: Blank | None
) -> pd.DataFrame:
    table = pd.DataFrame({"date": dates.astype("datetime64[us]")})
    for column, source in drivers.items():
        if len(source):
            aligned = align_driver(column, source, dates, step, blank)
            table = table.join(aligned.reset_index(drop=True))
    return table
