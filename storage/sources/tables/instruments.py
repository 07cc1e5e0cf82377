"""From what an instrument records to the quantity itself. No value depends on a later row."""

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.findings import Finding
from slopecast.models.record.periods import day_number, usual_interval_days
from slopecast.storage.site.quantities import AXES, DISPLACEMENT
from slopecast.storage.site.tables import DisplacementSource, for_station

from .expectations import when
from .faults import REASONS, State
from .stations import station_spans

# A counter that stands higher than this, and does not fall by more than noise, was not yet reset.
_CLEAR_OF_ZERO_MM = 50.0
_NOISE_MM = 10.0
_GAUGE_JITTER_MM = 1.0
_LONGEST_CATCH_UP_DAYS = 7


def cumulative_displacement(
    rows: pd.DataFrame, source: DisplacementSource
) -> tuple[pd.DataFrame, list[Finding]]:
    """Totals that count positive downslope and run on through resets."""
    axes = [axis for axis in AXES if axis in rows]
    totals = {DISPLACEMENT: rows["value"].to_numpy(copy=True)}
    totals |= {axis: rows[axis].to_numpy(copy=True) for axis in axes}
    states = rows["state"].to_numpy()
    reset, oriented = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    findings = []
    for station, span in station_spans(rows):
        dates = rows["date"].to_numpy()[span]
        own = (None, station.casefold())
        downslope = for_station(source.downslope, station)
        aimed = for_station(source.azimuth_deg, station) is not None
        oriented[span] = aimed if source.has_components(station) else bool(downslope)
        if downslope == "negative":
            totals[DISPLACEMENT][span] *= -1
        used = np.flatnonzero(states[span] == State.READ)
        resets = [e.date for e in source.resets if (e.station and e.station.casefold()) in own]
        restarts = np.searchsorted(dates[used], np.array(resets, dtype="datetime64[us]"))
        restarts = restarts[(restarts > 0) & (restarts < len(used))]
        reset[span][used[restarts]] = True
        if not len(used):
            continue
        yearly, late = _yearly_restarts(dates[used], totals[DISPLACEMENT][span][used], source)
        for values in totals.values():
            _accumulate(values[span], used, yearly, restarts, source)
        if source.has_components(station) and not aimed:
            totals[DISPLACEMENT][span] = np.hypot(*(totals[axis][span] for axis in AXES[:2]))
        for date in late:
            message = (
                f"{station} had not restarted by its reading of {when(date)}, against "
                "`yearly_reset`. It is joined on at its next fall instead."
            )
            findings.append(Finding("displacement", "reset", "warning", message, station, date))
    table = {
        "date": rows["date"].array,
        "station": rows["station"].array.remove_unused_categories(),
        DISPLACEMENT: totals.pop(DISPLACEMENT),
        "set_aside": pd.Categorical.from_codes(
            np.maximum(states - np.int8(State.CODE), -1), pd.Index(REASONS)
        ),
        "reset": reset,
        "oriented": oriented,
    }
    return pd.DataFrame(table | totals, copy=False), findings


def _accumulate(
    values: Floats,
    used: np.ndarray,
    yearly: list[int],
    restarts: np.ndarray,
    source: DisplacementSource,
) -> None:
    """Turn one station's values into totals, in place. Only the rows in `used` move later ones."""
    if source.values == "increments":
        counted = np.zeros(len(values))
        counted[used] = np.nan_to_num(values[used])
        values += np.cumsum(counted) - counted
    # Only a height can be absent from a row that is used. It then counts as unchanged.
    levels = values[used] = pd.Series(values[used]).ffill().bfill().to_numpy()
    before = np.append(0.0, levels[:-1])
    shifts = np.zeros(len(values))
    if source.values == "positions":
        shifts[used[0]] = -levels[0]
    shifts[used[yearly]] = before[yearly] - (0.0 if source.restarts_at_zero else levels[yearly])
    shifts[used[restarts]] = before[restarts] - levels[restarts]
    values += np.cumsum(shifts)


def _yearly_restarts(
    dates: np.ndarray, values: Floats, source: DisplacementSource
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


def rain_from_counter(totals: pd.Series) -> pd.Series:
    """The rain since each reading before, from totals by date that may restart at zero."""
    read = totals.dropna()
    before = read.shift()
    steps = (read - before).round(9)
    restarted = steps < -_GAUGE_JITTER_MM
    amounts = steps.clip(lower=0).mask(restarted, read)
    # A counter that falls only part of the way, or comes straight back, slipped.
    amounts = amounts.mask(restarted & (read > before / 2))
    came_back = restarted.shift(fill_value=False) & (read >= read.shift(2)) & (read > _NOISE_MM)
    amounts = amounts.mask(came_back)
    # What fell during a long outage belongs to no one day.
    gap_days = np.diff(day_number(read.index), prepend=np.nan)
    usual_days = pd.Series(usual_interval_days(read.index)).shift().to_numpy()
    outage = gap_days > np.maximum(_LONGEST_CATCH_UP_DAYS, 1.5 * usual_days)
    return amounts.mask(outage).mask(read == 0, 0.0).reindex(totals.index)
