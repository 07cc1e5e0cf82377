"""From what an instrument records to the quantity itself. No value depends on a later row."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Dates, Floats, Integers
from slopecast.models.findings import Finding
from slopecast.models.record.periods import day_number, usual_interval_days
from slopecast.models.record.screening import AXES
from slopecast.storage.site.quantities import DISPLACEMENT
from slopecast.storage.site.tables import (
    DisplacementSource,
    GroundwaterSource,
    RainfallSource,
    for_station,
)

from .clocks import when
from .faults import SET_ASIDE, State
from .rows import Rows

# A counter that stands higher than this, and does not fall by more than noise, was not yet reset.
_CLEAR_OF_ZERO_MM = 50.0
_NOISE_MM = 10.0
_GAUGE_JITTER_MM = 1.0
_LONGEST_CATCH_UP_DAYS = 7


def add_displacement(rows: Rows, source: DisplacementSource) -> list[Finding]:
    """Add displacement_mm, `reset` and `oriented` to the rows, and make any axes totals too.

    Totals count positive downslope, and run on through resets. A row that is set aside gets one
    as well, but moves no other row's.
    """
    table = rows.table
    totals = {DISPLACEMENT: table["value"].to_numpy(copy=True)} | {
        axis: table[axis].to_numpy(copy=True) for axis in AXES if axis in table
    }
    read, (reset, oriented) = rows.having(State.READ), np.zeros((2, len(table)), bool)
    findings = []
    for station, listed in rows.by_station(rows.having(State.READ, *SET_ASIDE)):
        downslope = for_station(source.downslope, station)
        has_azimuth = for_station(source.azimuth_deg, station) is not None
        oriented[listed] = has_azimuth if source.has_components(station) else bool(downslope)
        totals[DISPLACEMENT][listed] *= -1 if downslope == "negative" else 1
        if not len(used := np.flatnonzero(read[listed])):
            continue
        dates = table["date"].to_numpy()[listed[used]]
        declared = [event.date for event in source.resets if event.concerns(station)]
        resets = np.searchsorted(dates, np.array(declared, dtype="datetime64[us]"))
        resets = resets[(resets > 0) & (resets < len(used))]
        reset[listed[used[resets]]] = True
        restarts, late = _yearly_restarts(dates, totals[DISPLACEMENT][listed[used]], source)
        for values in totals.values():
            values[listed] = _totals(values[listed], used, restarts, resets, source)
        for date in late:
            message = (
                f"{station} had not restarted by its reading of {when(date)}, against "
                "`yearly_reset`. It is joined on at its next fall instead."
            )
            findings.append(Finding("displacement", "reset", "warning", message, station, date))
        if source.has_components(station) and not has_azimuth:
            totals[DISPLACEMENT][listed] = np.hypot(*(totals[axis][listed] for axis in AXES[:2]))
            message = (
                f"`azimuth_deg` gives no direction for {station}, so the length of its horizontal "
                "movement is taken. Add it."
            )
            findings.append(Finding("displacement", "direction", "warning", message, station))
    for name, column in (totals | {"reset": reset, "oriented": oriented}).items():
        table[name] = pd.Series(column, copy=False)
    return findings


def convert_driver(rows: Rows) -> None:
    """Add the driver's own column to the rows: NaN where it has no possible value."""
    source, read = rows.source, rows.having(State.READ)
    values = rows.table.set_index("date")["value"][read]
    if isinstance(source, RainfallSource) and source.values == "totals":
        values = _rain_from_counter(values.where(values >= 0)).mask(values < 0, values)
    elif isinstance(source, GroundwaterSource) and source.values == "depths":
        values = source.ground_level_m - values
    rows.table.loc[read, "value"] = values.to_numpy()
    low, high = source.quantity.limits
    rows.mark(np.flatnonzero(read)[(values < low) | (values > high)], State.OUT_OF_RANGE)
    rows.table[source.quantity.column] = rows.table["value"].where(rows.having(State.READ))


def _totals(
    values: Floats,
    used: Integers,
    restarts: list[int],
    resets: Integers,
    source: DisplacementSource,
) -> Floats:
    """One station's values as totals. Only those at the positions `used` move later ones.

    `restarts` and `resets` are the positions, within `used`, of the first readings after the
    yearly and the declared resets.
    """
    if source.values == "increments":
        counted = np.zeros(len(values))
        counted[used] = np.nan_to_num(values[used])
        values += np.cumsum(counted) - counted
    # Only a height can be absent from a row that is used. It then counts as unchanged.
    levels = values[used] = pd.Series(values[used]).ffill().bfill().to_numpy()
    before = np.append(0.0, levels[:-1])
    shifts = np.zeros(len(values))  # Each is added to its own row and to all after it.
    shifts[used[0]] = -levels[0] if source.values == "positions" else 0.0
    shifts[used[restarts]] = before[restarts] - (
        0.0 if source.restarts_at_zero else levels[restarts]
    )
    shifts[used[resets]] = before[resets] - levels[resets]
    return values + np.cumsum(shifts)


def _yearly_restarts(
    dates: Dates, values: Floats, source: DisplacementSource
) -> tuple[list[int], list[pd.Timestamp]]:
    """The readings with which the counter restarted, and the dates on which it had failed to."""
    if not source.yearly_reset:
        return [], []
    before = np.append(0.0, values[:-1])
    month, day = map(int, source.yearly_reset.split("-"))
    years = range(pd.Timestamp(dates[0]).year, pd.Timestamp(dates[-1]).year + 1)
    due = np.searchsorted(dates, [np.datetime64(f"{y}-{month:02}-{day:02}") for y in years])
    due = np.unique(due[(due > 0) & (due < len(dates))])
    fell = values < before - _NOISE_MM
    restarts, late = [], []
    for start, stop in zip(due, [*due[1:], len(dates)], strict=False):
        if before[start] > _CLEAR_OF_ZERO_MM and not fell[start]:
            late.append(pd.Timestamp(dates[start]))
            restarts += list(start + np.flatnonzero((fell & (values < before / 2))[start:stop])[:1])
        else:
            restarts.append(start)
    return restarts, late


def _rain_from_counter(totals: pd.Series) -> pd.Series:
    """The rain since each reading before, from totals by date that may restart at zero."""
    read = totals.dropna()
    before = read.shift()
    steps = (read - before).round(9)
    restarted = steps < -_GAUGE_JITTER_MM
    # A counter that falls only part of the way, or comes straight back, slipped.
    amounts = steps.clip(lower=0).mask(restarted, read).mask(restarted & (read > before / 2))
    came_back = restarted.shift(fill_value=False) & (read >= read.shift(2)) & (read > _NOISE_MM)
    # What fell during a long outage belongs to no one day.
    gap_days = np.diff(day_number(read.index), prepend=np.nan)
    usual_days = pd.Series(usual_interval_days(read.index)).shift().to_numpy()
    outage = gap_days > np.maximum(_LONGEST_CATCH_UP_DAYS, 1.5 * usual_days)
    return amounts.mask(came_back | outage).mask(read == 0, 0.0).reindex(totals.index)
