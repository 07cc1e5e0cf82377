"""Which factors rank with the periodic and random parts, over the training months alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.decomposition.factors import (
    BAND_OF,
    CANDIDATES,
    DISPLACEMENT,
    FACTORS,
    SIGNIFICANCE,
    factor,
    parts_of,
    spearman,
)
from slopecast.models.forecasters.tsd_tet import history_signals, usable_samples
from slopecast.models.record.drivers import DRIVER_BY_COLUMN
from slopecast.models.studies.plan import PROTOCOLS, Protocol, Subject, TrainedFit
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table, series_by

from .split import ThreeWaySplit

_MEANINGS = {
    "trend": "Slow creep. No factor is tested against it.",
    "periodic": "The yearly rhythm. Any factor with seasons may rank with it.",
    "random": "Short disturbances and measurement noise.",
}


def evaluate(subject: Subject, fitted: Mapping[Any, TrainedFit]) -> Result:
    """Each factor's rank correlation with each part, and what is selected."""
    split = ThreeWaySplit(subject)
    correlations = pd.concat(_correlations(split, protocol) for protocol in PROTOCOLS)
    notes = [
        f"The periodic part is compared with each factor's low frequencies, and the random part "
        f"with its high ones, over the training months only. A factor is selected where "
        f"p < {SIGNIFICANCE}. Neighbouring months are not independent, so p is a threshold rather "
        "than a probability. An association does not show a cause, and displacement lags what "
        "drives it, so a real driver can rank weakly or with the opposite sign.",
        "D0, D1 and D2 are made from the displacement that they are compared with, so they rank "
        "with its parts by construction. D0 grows without bound and is never selected.",
    ]
    for driver in (name for name in DRIVER_BY_COLUMN if name not in split.whole.drivers):
        names = ", ".join(
            name for name, definition in FACTORS.items() if definition.source == driver
        )
        notes.append(
            f"Not run for {names}: the site has no {driver.rpartition('_')[0].replace('_', ' ')}."
        )
    tested = correlations.dropna(subset="spearman")
    panels = [
        Panel(
            f"{part.capitalize()} part",
            "Spearman correlation",
            series_by(tested[tested["part"] == part], "protocol", "factor", "spearman", "bars"),
        )
        for part in BAND_OF
    ]
    mechanism = pd.concat(_mechanism(split, protocol, tested) for protocol in PROTOCOLS)
    caption = (
        "Mechanism, as association. Movement is the root mean square of a part's monthly change, "
        "over the training months."
    )
    return Result(
        tables=[
            Table("mechanism", caption, mechanism),
            Table("spearman", "Rank correlations, and the factors that are selected.", tested),
        ],
        figures=[
            Figure("spearman", "Rank correlations over the training months.", panels),
            _bands_figure(split),
        ],
        notes=notes,
    )


def _correlations(split: ThreeWaySplit, protocol: Protocol) -> pd.DataFrame:
    training = split.training(protocol)
    signals, origins = history_signals(training), usable_samples(training)[0]
    table = pd.DataFrame(
        [
            (
                *(protocol, part, name, definition.meaning),
                *spearman(signals[part][origins, 0], factor(signals, name, band)[origins, 0]),
            )
            for part, band in BAND_OF.items()
            for name, definition in FACTORS.items()
            if name in CANDIDATES or band == "low"
        ],
        columns=["protocol", "part", "factor", "meaning", "spearman", "p_value"],
    )
    return table.assign(
        selected=(table["p_value"] < SIGNIFICANCE) & table["factor"].isin(CANDIDATES)
    )


def _mechanism(split: ThreeWaySplit, protocol: Protocol, tested: pd.DataFrame) -> pd.DataFrame:
    parts = parts_of(history_signals(split.training(protocol)))
    hydrological = [
        name for name, definition in FACTORS.items() if definition.source != DISPLACEMENT
    ]
    selected = tested[(tested["protocol"] == protocol) & tested["factor"].isin(hydrological)]
    selected = selected[selected["selected"]].sort_values("spearman", key=abs, ascending=False)

    def association(part: str) -> str:
        factors = [
            f"{row.meaning} ({row.factor}, {row.spearman:+.2f})"
            for row in selected[selected["part"] == part].itertuples()
        ]
        if part not in BAND_OF:
            return ""
        return f"Associated with {'; '.join(factors)}" if factors else "None reaches the threshold"

    return pd.DataFrame(
        {
            "protocol": protocol,
            "part": part,
            "movement_mm": np.sqrt(np.mean(np.diff(values[:, 0]) ** 2)),
            "reading": _MEANINGS[part],
            "hydrological_association": association(part),
        }
        for part, values in parts._asdict().items()
    )


def _bands_figure(split: ThreeWaySplit) -> Figure:
    whole = split.whole
    panels = [
        Panel(
            f"{name}: {definition.meaning}",
            definition.source.rpartition("_")[2],
            [
                Series(f"{band} frequencies", whole.dates, values - np.nanmean(values))
                for band in BAND_OF.values()
                for values in [factor(whole.precomputed, name, band)[:, 0]]
            ],
        )
        for name, definition in FACTORS.items()
        if np.isfinite(factor(whole.precomputed, name, "low")).any()
    ]
    return Figure("bands", "Each factor's two bands, about their means.", panels)
