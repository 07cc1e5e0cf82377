"""What the second paper's experiments share: the split, the protocols and the rival models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import pandas as pd

from slopecast.models.decomposition.factors import decomposed_signals
from slopecast.models.decomposition.tsd import tsd
from slopecast.models.forecasters.base import Predictor
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.registry import Model
from slopecast.models.forecasters.tsd_tet import usable_samples
from slopecast.models.record.history import History
from slopecast.models.studies.plan import (
    PROTOCOLS,
    RETROSPECTIVE,
    SEEDS,
    NotRunError,
    Protocol,
    Subject,
    TrainedFit,
)
from slopecast.models.studies.scoring import by_protocol, naive_predictors, rolling_forecasts

PROPOSED = "tsd_tet"
# Each network, and the months that it forecasts at once in the paper's Table 4.
RIVALS = {"tet": 1, "transformer": 1, "lstm": 3}
PAPER_HORIZON = 24
LEAST_MONTHS = 30
LEAST_SAMPLES = 12
_HELD_OUT_SHARE = 0.15
_QUICK_SEEDS = 2


class FitLabel(NamedTuple):
    """What tells one of the study's fits from the others."""

    protocol: Protocol
    network: str
    # How many of the latest training samples it learns from, or 0 for all.
    samples: int = 0
    seed: int = SEEDS[0]


@dataclass(frozen=True, eq=False)
class ThreeWaySplit:
    """A 70/15/15 split in time. The test months grow to a sixth if the horizon needs them."""

    subject: Subject

    def __post_init__(self) -> None:
        if self.months < LEAST_MONTHS:
            raise NotRunError(
                f"It needs {LEAST_MONTHS} months, and {self.subject.station} has {self.months}."
            )

    @property
    def months(self) -> int:
        """The length of the station's record."""
        return len(self.subject.record)

    @property
    def longest_horizon(self) -> int:
        """The paper's 24 months, or a sixth of a shorter record."""
        return min(PAPER_HORIZON, self.months // 6)

    @property
    def test_start(self) -> int:
        """The index of the first test month."""
        return self.months - max(round(_HELD_OUT_SHARE * self.months), self.longest_horizon)

    @property
    def validation_start(self) -> int:
        """The index of the first validation month."""
        return self.test_start - round(_HELD_OUT_SHARE * self.months)

    @property
    def test_origins(self) -> range:
        """The month before each one of the test."""
        return range(self.test_start - 1, self.months - 1)

    @cached_property
    def whole(self) -> History:
        """The whole record, decomposed in one piece as the paper does."""
        history = self.subject.record.at(-1)
        return replace(history, precomputed=decomposed_signals(history, tsd))

    def history(self, protocol: Protocol, origin: int) -> History:
        """What a model sees at an origin under a protocol."""
        if protocol == RETROSPECTIVE:
            return self.whole[: origin + 1]
        return self.subject.record.at(origin)

    def training(self, protocol: Protocol) -> History:
        """The training months, as they stood when the networks were fitted."""
        return self.history(protocol, self.test_start - 1)[: self.validation_start]

    @cached_property
    def samples(self) -> int:
        """How many training samples both protocols have."""
        return min(len(usable_samples(self.training(protocol)).T) for protocol in PROTOCOLS)

    @property
    def seeds(self) -> tuple[int, ...]:
        """Those with which every network is trained."""
        return SEEDS[:_QUICK_SEEDS] if self.subject.quick else SEEDS

    @property
    def description(self) -> str:
        """The split in words, for the report."""
        dates = self.whole.dates.astype("datetime64[M]")
        offsets = dates[self.test_start :][self.whole.after_offset[self.test_start :, 0]]
        unscored = "".join(f" No forecast is scored across the offset of {on}." for on in offsets)
        return (
            f"Training runs to {dates[self.validation_start - 1]} ({self.samples} samples), "
            f"validation to {dates[self.test_start - 1]}, and the test to {dates[-1]} "
            f"({len(self.test_origins)} months). Each network is trained with {len(self.seeds)} "
            "seeds."
            f"{unscored}"
        )

    def fits(self, sample_counts: Iterable[int] = (0,)) -> dict[FitLabel, Fit]:
        """Each network, protocol and seed, for each size of training set (0 is all)."""
        if self.samples < LEAST_SAMPLES:
            raise NotRunError(
                f"It needs {LEAST_SAMPLES} training samples, and the readings give {self.samples}."
            )
        return {
            FitLabel(protocol, network, samples, seed): Fit(
                Model.of(
                    PROPOSED,
                    size="compact" if self.subject.quick else "paper",
                    network=network,
                    validation_periods=self.test_start - self.validation_start,
                    samples=samples,
                ),
                self.history(protocol, self.test_start - 1),
                horizon,
                seed,
            )
            for samples in sample_counts
            for protocol in PROTOCOLS
            for network, horizon in RIVALS.items()
            for seed in self.seeds
        }

    def forecasts(
        self, fitted: Mapping[FitLabel, TrainedFit], plan: Sequence[tuple[range, int]]
    ) -> pd.DataFrame:
        """Those of each network and naive rule, for each pair of origins and horizon."""

        def table(protocol: Protocol, model: str, predict: Predictor) -> pd.DataFrame:
            at = partial(self.history, protocol)
            runs = [rolling_forecasts(predict, at, origins, self.whole, h) for origins, h in plan]
            cases = pd.concat(runs).drop_duplicates(["origin", "horizon"])
            return cases.assign(protocol=protocol, model=model)

        networks = [
            table(label.protocol, f"tsd_{label.network}", trained.predictor()).assign(
                seed=label.seed
            )
            for label, trained in fitted.items()
        ]
        rules = [
            table(protocol, *rule) for protocol in PROTOCOLS for rule in naive_predictors().items()
        ]
        return by_protocol(networks + rules)


def rival_fits(subject: Subject) -> dict[FitLabel, Fit]:
    """TET and its rivals on the whole training set."""
    return ThreeWaySplit(subject).fits()
