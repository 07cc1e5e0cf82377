"""What the experiments share: the fits that they ask for, and the forecasts that those give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from slopecast.models.arrays import Floats
from slopecast.models.forecasters.base import Predictor
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.registry import REGISTRY, Model, Option
from slopecast.models.record.drivers import LATEST_NDVI, NDVI
from slopecast.models.record.history import History
from slopecast.models.studies.plan import (
    OPERATIONAL,
    PROTOCOLS,
    RETROSPECTIVE,
    SEEDS,
    Protocol,
    Subject,
    TrainedFit,
)
from slopecast.models.studies.result import Panel, Series
from slopecast.models.studies.scoring import by_protocol, naive_predictors

from .protocols import TRAINING_FRACTION, Split, splits, with_stl_trend

PROPOSED = "attention_moe"
STL_TREND = "stl_trend"
# The proposed model with one thing changed, by the name that it has in the tables.
VARIANTS: dict[str, dict[str, Option]] = {
    "without_cross_attention": {"cross_attention": False},
    "without_moe": {"moe": False},
    "without_ndvi": {"ndvi": False},
    "without_se": {"squeeze_excite": False},
    "dense_gate": {"top_k": 3},
    STL_TREND: {},
}
TITLES = {
    RETROSPECTIVE: "Retrospective: a week ahead, on the interpolated series",
    OPERATIONAL: "Operational: a month ahead, on real readings",
}
NO_NDVI = "this site has no NDVI in the training period"


@dataclass(frozen=True)
class FitLabel:
    """What tells one of the study's fits from the others."""

    protocol: Protocol
    # A registry name, or one of `VARIANTS`.
    model: str = PROPOSED
    seed: int = SEEDS[0]
    # The share of the record that it trains on.
    fraction: float = TRAINING_FRACTION

    @property
    def is_network(self) -> bool:
        """Whether it has a size, and depends on its seed."""
        return self.model in VARIANTS or REGISTRY[self.model].network

    def split(self, subject: Subject) -> Split:
        """Its training and test periods."""
        split = splits(subject.record, self.fraction)[self.protocol]
        return with_stl_trend(split) if self.model == STL_TREND else split

    def fit(self, subject: Subject) -> Fit:
        """The fit of one step ahead, at the compact size in a quick study."""
        name = PROPOSED if self.model in VARIANTS else self.model
        options = dict(VARIANTS.get(self.model, {}))
        if self.is_network:
            options["size"] = "compact" if subject.quick else "paper"
        return Fit(Model.of(name, **options), self.split(subject).training, 1, self.seed)

    def forecasts(self, predict: Predictor, split: Split) -> pd.DataFrame:
        """One-step forecasts of a split's test period, labelled as this fit's."""
        table = split.forecasts(predict, self.model, self.seed if self.is_network else None)
        return table.assign(training_fraction=self.fraction)


TrainedFits = Mapping[FitLabel, TrainedFit]


def planned_fits(
    subject: Subject,
    models: Sequence[str] = (PROPOSED,),
    seeds: Sequence[int] = SEEDS[:1],
    fractions: Sequence[float] = (TRAINING_FRACTION,),
) -> dict[FitLabel, Fit]:
    """Every combination, under both protocols."""
    labels = [FitLabel(*fields) for fields in product(PROTOCOLS, models, seeds, fractions)]
    return {label: label.fit(subject) for label in labels}


def _extrapolate_increments(history: History, horizon: int) -> Floats:
    """Continue the line through the last two increments: the rule that interpolation favours."""
    before, last = np.nan_to_num(history.increments_mm[-2:, :, None])
    return history.extend(last + (last - before) * np.arange(1, horizon + 1))


def rule_forecasts(split: Split) -> list[pd.DataFrame]:
    """The test forecasts of each naive rule, and of the line through the last two increments."""
    rules = naive_predictors() | {"last_two_increments": _extrapolate_increments}
    return [split.forecasts(predict, name) for name, predict in rules.items()]


def all_forecasts(subject: Subject, fitted: TrainedFits) -> pd.DataFrame:
    """Every fit's test forecasts, and the naive rules' on each split that the fits use."""
    tables = [
        label.forecasts(trained.predictor(), label.split(subject))
        for label, trained in fitted.items()
    ]
    for protocol, fraction in dict.fromkeys((label.protocol, label.fraction) for label in fitted):
        naive = rule_forecasts(splits(subject.record, fraction)[protocol])
        tables += [table.assign(training_fraction=fraction) for table in naive]
    return by_protocol(tables)


def ndvi_driver(split: Split) -> str | None:
    """The name under which a protocol's models see NDVI, if they learnt from it."""
    return next((name for name in (NDVI, LATEST_NDVI) if name in split.training.drivers), None)


def rmse_bars(scored: pd.DataFrame, column: str = "model") -> list[Panel]:
    """Bars of the mean RMSE for each value of a column, a panel for each protocol."""
    panels = []
    for protocol, rows in scored.groupby("protocol", sort=False):
        rmse_mm = rows.groupby(column, sort=False)["rmse_mm"].mean()
        bars = Series("RMSE", list(rmse_mm.index), rmse_mm.to_numpy(), "bars")
        panels.append(Panel(TITLES[protocol], "RMSE (mm)", [bars]))
    return panels
