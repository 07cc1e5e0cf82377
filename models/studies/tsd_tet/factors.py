"""Which factors rank with the periodic and random parts, over the training months alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from slopecast.models.decomposition.factors import (
    BAND_OF,
    CANDIDATES,
    DISPLACEMENT,
    DRIVERS,
    FACTORS,
    SIGNIFICANCE,
    factor,
    parts_of,
    spearman,
)
from slopecast.models.forecasters.tsd_tet import history_signals, training_samples
from slopecast.models.studies.plan import PROTOCOLS, Protocol, Subject, Trained
from slopecast.models.studies.result import Figure, Panel, Result, Series, Table

from .setting import Setting

_READINGS = {
    "trend": "Slow creep. No factor is tested against it.",
    "periodic": "The yearly rhythm. Any factor with seasons may rank with it.",
    "random": "Short disturbances and measurement noise.",
}


def evaluate(subject: Subject, trained: Mapping[Any, Trained]) -> Result:
    setting = Setting(subject)
    correlations = pd.concat(_correlations(setting, protocol) for protocol in PROTOCOLS)
    notes = [
        f"The periodic part is compared with each factor's low frequencies, and the random part "
        f"with its high ones, over the training months only. A factor is selected where "
        f"p < {SIGNIFICANCE}. Neighbouring months are not independent, so p is a threshold rather "
        "than a probability. An association does not show a cause, and displacement lags what "
        "drives it, so a real driver can rank weakly or with the opposite sign.",
        "D0, D1 and D2 are made from the displacement that they are compared with, so they rank "
        "with its parts by construction. D0 grows without bound and is never selected.",
    ]
    for driver in (name for name in DRIVERS if name not in setting.whole.drivers):
        names = ", ".join(name for name, each in FACTORS.items() if each.source == driver)
        notes.append(
            f"Not run for {names}: the site has no {driver.rpartition('_')[0].replace('_', ' ')}."
        )
    tested = correlations.dropna(subset="spearman")
    panels = [
        Panel(
            f"{part.capitalize()} part",
            "Spearman correlation",
            [
                Series(str(protocol), rows["factor"], rows["spearman"], "bars")
                for protocol, rows in tested[tested["part"] == part].groupby("protocol", sort=False)
            ],
        )
        for part in BAND_OF
    ]
    mechanism = pd.concat(_mechanism(setting, protocol, tested) for protocol in PROTOCOLS)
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
            Figure("spearman", "Rank correlations over the training months.", panels, columns=2),
            _bands_figure(setting),
        ],
        notes=notes,
    )


def _correlations(setting: Setting, protocol: Protocol) -> pd.DataFrame:
    training = setting.training(protocol)
    found, origins = history_signals(training), training_samples(training)[0]
    table = pd.DataFrame(
        [
            (
                *(protocol, part, name, each.meaning),
                *spearman(found[part][origins, 0], factor(found, name, band)[origins, 0]),
            )
            for part, band in BAND_OF.items()
            for name, each in FACTORS.items()
            if name in CANDIDATES or band == "low"
        ],
        columns=["protocol", "part", "factor", "meaning", "spearman", "p_value"],
    )
    return table.assign(
        selected=(table["p_value"] < SIGNIFICANCE) & table["factor"].isin(CANDIDATES)
    )


def _mechanism(setting: Setting, protocol: Protocol, tested: pd.DataFrame) -> pd.DataFrame:
    parts = parts_of(history_signals(setting.training(protocol)))
    hydrological = [name for name, each in FACTORS.items() if each.source != DISPLACEMENT]
    own = tested[(tested["protocol"] == protocol) & tested["factor"].isin(hydrological)]
    own = own[own["selected"]].sort_values("spearman", key=abs, ascending=False)

    def association(part: str) -> str:
        found = [
            f"{row.meaning} ({row.factor}, {row.spearman:+.2f})"
            for row in own[own["part"] == part].itertuples()
        ]
        if part not in BAND_OF:
            return ""
        return f"Associated with {'; '.join(found)}" if found else "None reaches the threshold"

    return pd.DataFrame(
        {
            "protocol": protocol,
            "part": part,
            "movement_mm": np.sqrt(np.mean(np.diff(values[:, 0]) ** 2)),
            "reading": _READINGS[part],
            "hydrological_association": association(part),
        }
        for part, values in parts._asdict().items()
    )


def _bands_figure(setting: Setting) -> Figure:
    whole = setting.whole
    panels = [
        Panel(
            f"{name}: {each.meaning}",
            each.source.rpartition("_")[2],
            [
                Series(f"{band} frequencies", whole.dates, values - np.nanmean(values))
                for band in BAND_OF.values()
                for values in [factor(whole.given, name, band)[:, 0]]
            ],
        )
        for name, each in FACTORS.items()
        if np.isfinite(factor(whole.given, name, "low")).any()
    ]
    return Figure("bands", "Each factor's two bands, about their means.", panels, columns=2)
