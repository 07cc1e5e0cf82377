"""TSD against EMD and VMD, on the paper's quality indices and on how much each looks ahead."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.decomposition.components import Components
from slopecast.models.decomposition.modes import emd, vmd
from slopecast.models.decomposition.quality import quality_indices
from slopecast.models.decomposition.table import PART_COLUMNS
from slopecast.models.decomposition.tsd import tsd
from slopecast.models.record.drivers import DRIVER_BY_COLUMN
from slopecast.models.studies.plan import Subject, TrainedFit
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table

from .split import ThreeWaySplit

Method = Callable[[Floats, int], Components]

METHODS: dict[str, Method] = {"tsd": tsd, "emd": emd, "vmd": vmd}
_YEAR = 12
_NOTHING_MM = 1e-6
_COMPARED = {
    "tsi_mm": "The smoothest trend",
    "pfi_mm": "the steadiest periodic part",
    "periodic_bias_mm": "the least periodic bias",
    "random_spread_mm": "the smallest random part",
}


def evaluate(subject: Subject, fitted: Mapping[Any, TrainedFit]) -> Result:
    """Each method's parts of the whole record, and their quality indices."""
    split = ThreeWaySplit(subject)
    series, dates = split.whole.continuous_mm[:, 0], split.whole.dates
    parts = {name: method(series, _YEAR) for name, method in METHODS.items()}
    quality = pd.DataFrame(
        {
            "method": name,
            **quality_indices(series, parts[name]),
            "dominant_period_months": _dominant_period(parts[name].periodic),
            "trend_revision_mm": _revision_mm(method, series, split.test_origins),
        }
        for name, method in METHODS.items()
    )
    values = pd.concat(
        pd.DataFrame(dict(zip(PART_COLUMNS, parts[name], strict=True))).assign(
            date=dates, method=name
        )
        for name in METHODS
    )
    notes = [
        "These decompositions are of the whole record, so each month's parts depend on later "
        "months. The trend revision is how far, as a root mean square over the test origins, the "
        "newest trend value moved once the rest of the record was added."
    ]
    least = quality.set_index("method")[list(_COMPARED)].idxmin()
    notes.append(
        "; ".join(f"{claim} is {least[name].upper()}'s" for name, claim in _COMPARED.items()) + "."
    )
    notes += [
        f"{name.upper()} found no {part} mode, so its indices for that part say nothing."
        for name in METHODS
        for part in ("periodic", "random")
        if getattr(parts[name], part).std() < _NOTHING_MM
    ]
    caption = (
        "Relative reconstruction error, terminal consistency error, trend smoothness index and "
        "periodic fluctuation index. Lower is better."
    )
    return Result(
        tables=[
            Table("quality", caption, quality),
            Table("parts", "Each method's parts.", values, shown=False),
        ],
        figures=[_parts_figure(split, parts), *_driver_figures(split)],
        notes=notes,
    )


def _dominant_period(periodic: Floats) -> float:
    power = np.abs(np.fft.rfft(periodic))[1:]
    return float(len(periodic) / (power.argmax() + 1)) if power.max() > _NOTHING_MM else np.nan


def _revision_mm(method: Method, series: Floats, origins: range) -> float:
    then = [method(series[: origin + 1], _YEAR).trend[-1] for origin in origins]
    return float(np.sqrt(np.mean((method(series, _YEAR).trend[origins] - then) ** 2)))


def _parts_figure(split: ThreeWaySplit, parts: Mapping[str, Components]) -> Figure:
    dates, series = split.whole.dates, split.whole.continuous_mm[:, 0]
    trends, periodics, randoms = (
        [Series(name.upper(), dates, getattr(parts[name], part)) for name in parts]
        for part in Components._fields
    )
    bends = [
        replace(trend, y=np.pad(np.diff(trend.y, 2), 1, constant_values=np.nan)) for trend in trends
    ]
    panels = [
        Panel("Trend", "mm", [Series("displacement", dates, series, "observed"), *trends]),
        Panel("Second difference of the trend", "mm", bends),
        Panel("Periodic part", "mm", periodics),
        Panel("Random part", "mm", randoms),
    ]
    return Figure("parts", "Displacement by three methods, with gaps bridged.", panels)


def _driver_figures(split: ThreeWaySplit) -> list[Figure]:
    whole = split.whole
    panels = []
    for driver in (name for name in DRIVER_BY_COLUMN if name in whole.drivers):
        name, _, unit = driver.replace("_", " ").capitalize().rpartition(" ")
        observed = Series("monthly value", whole.dates, whole.drivers[driver], "observed")
        low, high = (
            Series(f"{band} frequencies", whole.dates, whole.precomputed[f"{driver}/{band}"][:, 0])
            for band in ("low", "high")
        )
        panels += [Panel(name, unit, [observed, low]), Panel(f"{name}, the rest", unit, [high])]
    caption = "Drivers by TSD: the trend and periodic part are low frequencies, the rest high."
    return [Figure("drivers", caption, panels)] if panels else []
