"""What the issued forecast would become under other rain or another reservoir schedule."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.findings import Finding
from slopecast.models.forecasters.response.outlook import DriverOutlook
from slopecast.models.forecasters.response.slope_response import SlopeResponse
from slopecast.models.record.drivers import (
    DRIVER_BY_COLUMN,
    RAINFALL,
    RESERVOIR,
    align_level,
    align_planned_rainfall,
)
from slopecast.models.record.record import Record

COLUMNS = {
    "station": "str",
    "scenario": "str",
    "origin": "datetime64[us]",
    "horizon": "int64",
    "date": "datetime64[us]",
    "displacement_mm": "float64",
    "outside_training": "bool",
    "note": "str",
}

# Each planned driver, as (horizon,) or (paths, horizon). NaN where nothing is planned.
DriverPlan = dict[str, Floats]


def scenarios(
    record: Record, issued: pd.DataFrame, tables: Mapping[str, pd.DataFrame]
) -> tuple[pd.DataFrame, list[Finding]]:
    """The built-in scenarios, and one for each table of dates and drivers.

    `issued` holds the issued rows of the forecast table. A scenario adds to them the difference
    that it makes to the response model.
    """
    response = (
        SlopeResponse.fit(record.at(-1), int(issued["horizon"].max())) if len(issued) else None
    )
    if response is None or not response.usual.past:
        reason = "it needs a forecast, and a driver that was recorded beside 8 or more readings"
        return _no_scenarios(), [skipped(name, f"{reason}.") for name in tables]
    history = response.history
    plans, findings = dict(_built_in(response)), []
    for name, table in tables.items():
        plan, remarks = _read_plan(response, name, table)
        plans.pop(name, None)
        plans |= {name: plan} if plan else {}
        findings += remarks

    rows = issued.pivot(index="station", columns="horizon", values="displacement_mm")
    columns = np.searchsorted(history.stations, rows.index.to_numpy(dtype=str))
    issued_mm = np.diff(rows, prepend=history.last_reading_mm[columns, None])
    usual_mm, directions = response.increments_mm(), np.sign(response.scales_mm[columns, None])
    results = [_no_scenarios()]
    for name, plan in plans.items():
        outlook = response.usual.with_plan(plan)
        change = (response.increments_mm(outlook) - usual_mm)[columns] * directions
        # A quieter outlook can stop a slope, but not send it uphill.
        change = np.maximum(change, -np.maximum(issued_mm * directions, 0)) * directions
        moved = (rows + change.cumsum(axis=1)).stack().reset_index(name="displacement_mm")
        first, note = _first_excess(response, outlook, plan)
        outside = moved["horizon"] > first
        note = note and f"In `{name}`, {note}"
        moved = moved.assign(
            scenario=name, outside_training=outside, note=np.where(outside, note, "")
        )
        results.append(moved.merge(issued[["station", "origin", "horizon", "date"]]))
        if note and name in tables:
            findings.append(Finding("scenario", "outside training", "warning", note))
    return pd.concat(results, ignore_index=True).astype(COLUMNS), findings


def _no_scenarios() -> pd.DataFrame:
    return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)


def skipped(name: str, reason: str) -> Finding:
    """The finding that a scenario could not be used."""
    message = f"The scenario `{name}` is left out: {reason}"
    return Finding("scenario", "unusable scenario", "warning", message)


def _built_in(response: SlopeResponse) -> Iterator[tuple[str, DriverPlan]]:
    """Wet and dry, from the outlook's extreme totals, and the record's fastest drawdown."""
    usual = response.usual
    if RAINFALL in usual.past:
        paths = usual.futures[RAINFALL]
        totals = paths.sum(axis=1)
        for name, total in ("wet", totals.max()), ("dry", totals.min()):
            yield name, {RAINFALL: paths * total / max(usual.weights @ totals, 1e-9)}
    if RESERVOIR in usual.past:
        levels = usual.past[RESERVOIR]
        falling = levels[-1] + min(np.diff(levels).min(), 0) * np.arange(1, usual.horizon + 1)
        yield "fast_drawdown", {RESERVOIR: np.maximum(falling, levels.min())}


def _read_plan(
    response: SlopeResponse, name: str, table: pd.DataFrame
) -> tuple[DriverPlan, list[Finding]]:
    """A user's table on the forecast's periods, and findings for what it does not cover."""
    history = response.history
    dates = history.future_dates(response.usual.horizon)
    plan, remarks = {}, []
    for driver in table.columns.drop("date"):
        if driver not in response.usual.past:
            remarks.append(f"The site has too little record of {driver} to learn its effect.")
            continue
        given = table[["date", driver]].dropna()
        if given.empty:
            values = np.full(len(dates), np.nan)
        elif driver == RAINFALL:
            values = align_planned_rainfall(given, dates, history.step)[driver].to_numpy()
        else:
            # A schedule is a line through its points, however few they are.
            daily = given.resample("D", on="date").mean().interpolate().reset_index()
            values = align_level(daily, driver, dates, history.step)[driver].to_numpy()
        if np.isfinite(values).any():
            plan[driver] = values
        if len(missing := dates[np.isnan(values)]):
            remarks.append(
                f"Its {driver} does not cover {len(missing)} of the {len(dates)} periods from "
                f"{history.dates[-1] + 1} to {dates[-1]}, first the one that ends on {missing[0]}."
            )
    if not plan:
        return {}, [skipped(name, f"nothing in it applies. {' '.join(remarks)} Update its file.")]
    message = f"The scenario `{name}` is used in part. {' '.join(remarks)} The rest is as usual."
    return plan, [Finding("scenario", "partial scenario", "note", message)] if remarks else []


def _first_excess(
    response: SlopeResponse, outlook: DriverOutlook, plan: DriverPlan
) -> tuple[int, str]:
    """How many periods stay within the range that the model was fitted on, and what leaves it."""
    first, note = outlook.horizon, ""
    for driver in plan:
        word, unit = DRIVER_BY_COLUMN[driver].label, DRIVER_BY_COLUMN[driver].unit
        series = outlook.weights @ outlook.series(driver)
        quantities = {f"the {word}": series}
        if driver == RESERVOIR:
            quantities["the reservoir's fall in one period"] = np.maximum(-np.diff(series), 0)
        for subject, values in quantities.items():
            past, future = np.split(values, [-outlook.horizon])
            beyond = np.flatnonzero(np.abs(future - future.clip(past.min(), past.max())) > 1e-6)
            if len(beyond) and beyond[0] < first:
                first = int(beyond[0])
                note = (
                    f"{subject} reaches {future[first]:.1f} {unit}, and the model has seen only "
                    f"{past.min():.1f} to {past.max():.1f} {unit}. The result is an extrapolation."
                )
    return first, note
