"""Give each reading a status, using only what was known when it arrived.

Later readings can overturn a verdict, so each reading carries the span during which it counted.
"""

from datetime import date

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.findings import SET_ASIDE_CHECK, Finding

from .jumps import NEVER, Verdicts, dropouts
from .periods import day_number, usual_interval_days

ACCEPTED = "accepted"
HELD = "held: against the direction of movement"
SPIKE = "suspect: contradicted by later readings"
DROPOUT = "set aside: dropout to zero"
EXCLUDED = "excluded in the site file"
AXES = ("east_mm", "north_mm", "up_mm")

_VERDICTS = [ACCEPTED, HELD, SPIKE, DROPOUT]
_TIME = "datetime64[us]"


def screen(readings: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Judge readings, which have date, station and displacement_mm.

    They may also have `AXES`, `set_aside` (the reason why a row cannot be used), `reset`,
    and `oriented` (displacement_mm is known to count positive down the slope).

    The result is ordered by station and date. It adds `status`, `accepted_from` and
    `accepted_until` (blank for never and for ever), `after_offset` and `usual_interval_days`.
    """
    if "set_aside" not in readings:
        readings = readings.assign(set_aside=pd.Series(None, readings.index, dtype="category"))
    reasons = readings["set_aside"].astype("category").cat.categories
    statuses = pd.CategoricalDtype([*_VERDICTS, *reasons])
    judged, findings = [], []
    for _, rows in readings.groupby("station", observed=True):
        rows = rows.sort_values("date", kind="stable")
        judged.append(_screen_station(rows, statuses))
        findings += _findings(judged[-1], rows.get("reset", np.False_))
    return pd.concat(judged, ignore_index=True), findings


def record_clock(readings: pd.DataFrame, as_of: date | None = None) -> pd.Timestamp:
    """The time that the record has reached: its newest accepted reading, or a replay's day."""
    newest = readings["date"][readings["status"] == ACCEPTED].max()
    # A replay of the newest reading's own day is the same run as one without `--as-of`.
    return pd.Timestamp(as_of) if as_of and as_of > newest.date() else newest


def positions_mm(rows: pd.DataFrame) -> Floats:
    """One station's (readings, axes): east, north and up where it has them, or its displacement."""
    axes = [name for name in AXES if name in rows and rows[name].notna().any()]
    return np.asarray(rows[axes or ["displacement_mm"]].to_numpy(dtype=float))


def _screen_station(rows: pd.DataFrame, statuses: pd.CategoricalDtype) -> pd.DataFrame:
    dates, position_mm = rows["date"].to_numpy(dtype=_TIME), positions_mm(rows)
    status = rows["set_aside"].astype(statuses).cat.codes.to_numpy(copy=True)
    usable = np.flatnonzero(status < 0)
    dropped = dropouts(position_mm[usable])
    status[usable] = np.where(dropped, _VERDICTS.index(DROPOUT), _VERDICTS.index(ACCEPTED))
    read = usable[~dropped]

    oriented = "oriented" in rows and rows["oriented"].any()
    downslope_mm = rows["displacement_mm"].to_numpy()[read] if oriented else None
    verdicts = Verdicts(day_number(dates[read]), position_mm[read], downslope_mm)
    status[read[verdicts.accepted_from == NEVER]] = _VERDICTS.index(HELD)
    status[read[verdicts.accepted_until != NEVER]] = _VERDICTS.index(SPIKE)

    accepted_from, accepted_until = np.full((2, len(rows)), "NaT", dtype=_TIME)
    times = np.append(dates[read], np.array("NaT", dtype=_TIME))  # `NEVER` indexes the blank.
    accepted_from[read] = times[verdicts.accepted_from]
    accepted_until[read] = times[verdicts.accepted_until]
    after_offset = np.zeros(len(rows), dtype=bool)
    after_offset[read] = verdicts.after_offset
    if "reset" in rows:
        after_offset[read] |= np.diff(rows["reset"].to_numpy().cumsum()[read], prepend=0) > 0
    usual_days = np.full(len(rows), np.nan, dtype=np.float32)
    usual_days[usable] = usual_interval_days(dates[usable])
    measured = ["date", "station", "displacement_mm", *rows.columns.intersection(list(AXES))]
    return rows[measured].assign(
        status=pd.Categorical.from_codes(status, dtype=statuses),
        accepted_from=accepted_from,
        accepted_until=accepted_until,
        after_offset=after_offset,
        usual_interval_days=usual_days,
    )


def _findings(table: pd.DataFrame, reset: pd.Series | np.bool_) -> list[Finding]:
    """One finding for each run of doubted readings, and for each offset that was not declared."""
    undeclared = table["after_offset"] & ~reset
    status = table["status"]
    doubted = status.isin([HELD, SPIKE, DROPOUT])
    findings = []

    def report(check: str, row: pd.Series, remark: str) -> None:
        message = f"{row.station} reads {row.displacement_mm:g} mm on {row.date:%Y-%m-%d}{remark}"
        findings.append(
            Finding("displacement", check, "warning", message, str(row.station), row.date)
        )

    if doubted.any():
        runs = (status.cat.codes.diff() != 0).cumsum()
        for _, run in table[doubted].groupby(runs[doubted]):
            first, last = run.iloc[0], run.iloc[-1]
            more = f", nor are {len(run) - 1:,} more up to {last.date:%Y-%m-%d}" * (len(run) > 1)
            remedy = (
                "Check the logger. If the instrument was reset, list that under `resets`."
                if first.status == DROPOUT
                else "Check it against the survey."
            )
            check = SET_ASIDE_CHECK if first.status == DROPOUT else "suspect reading"
            report(check, first, f", which is not used ({first.status}){more}. {remedy}")
    for _, row in table[undeclared & (status == ACCEPTED)].iterrows():
        report(
            "suspected offset",
            row,
            ", off its line, and stays there. The new level is accepted, and the step to it is "
            "not counted. If the instrument was reset, list that under `resets`.",
        )
    return findings
