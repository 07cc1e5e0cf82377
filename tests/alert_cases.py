"""Records for the tests of alerts and of the bulletin."""

import numpy as np
import pandas as pd

from slopecast.models.alerts.levels import Limits
from slopecast.models.alerts.table import alerts_table
from slopecast.models.record.screening import record_clock, screen


def series(steps_mm, station="A", every="ME", start="2020-01-31"):
    dates = pd.date_range(start, periods=len(steps_mm), freq=every, unit="us")
    return pd.DataFrame({"date": dates, "station": station, "displacement_mm": np.cumsum(steps_mm)})


def creep(count, step_mm=10.0, seed=0):
    """Steps of steady creep, read with a millimetre of noise."""
    return list(step_mm + np.diff(np.random.default_rng(seed).normal(0, 1, count + 1)))


def alerts_of(*tables, step="month", clock=None, **limits):
    readings = pd.concat(tables, ignore_index=True)
    readings = screen(readings)[0]
    clock = pd.Timestamp(clock or record_clock(readings))
    return alerts_table(readings, step, clock, lambda _: Limits(**limits))


def forecasts_of(alerts, step_mm=10.0, sigma_mm=2.0, horizon=3):
    """From every period, steady movement with the normal errors of a random walk."""
    rows = alerts[["station", "date", "displacement_mm"]].rename(columns={"date": "origin"})
    rows = rows.merge(pd.DataFrame({"horizon": range(1, horizon + 1)}), how="cross")
    centre = rows["displacement_mm"] + step_mm * rows["horizon"]
    spread = sigma_mm * np.sqrt(rows["horizon"])
    return rows.assign(
        model="issued",
        date=[row.origin + pd.offsets.MonthEnd(row.horizon) for row in rows.itertuples()],
        origin_mm=rows["displacement_mm"],
        displacement_mm=centre,
        lower_80_mm=centre - 1.28155 * spread,
        upper_80_mm=centre + 1.28155 * spread,
        lower_95_mm=centre - 1.95996 * spread,
        upper_95_mm=centre + 1.95996 * spread,
    )
