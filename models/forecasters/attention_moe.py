"""The first paper's model: three branches, cross-branch attention and a sparse gate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from torch import nn

from slopecast.models.arrays import Weights
from slopecast.models.networks.attention_moe import (
    BRANCHES,
    AttentionMoeDesign,
    AttentionMoeNetwork,
)
from slopecast.models.networks.trainer import infer
from slopecast.models.record.history import History

from .base import EXPLANATION_COLUMNS
from .network_windows import WindowForecaster

_DESIGNS = {
    "compact": AttentionMoeDesign(width=16, hidden=32, blocks=1, heads=2, dropout=0.1),
    "paper": AttentionMoeDesign(width=128, hidden=1024, blocks=2, heads=4, dropout=0.1),
}
_EXPLAINED_PERIODS = 520


@dataclass(frozen=True)
class AttentionMoe(WindowForecaster):
    """The options are the paper's ablations. A `top_k` of 3 makes the gate dense."""

    cross_attention: bool = True
    moe: bool = True
    squeeze_excite: bool = True
    top_k: int = 2

    def network(self, window: int, horizon: int) -> Callable[[], nn.Module]:
        design = replace(
            _DESIGNS[self.size],
            cross_attention=self.cross_attention,
            moe=self.moe,
            squeeze_excite=self.squeeze_excite,
            top_k=self.top_k,
        )
        return partial(AttentionMoeNetwork, design, window, horizon)

    def explain(self, weights: Weights, history: History) -> pd.DataFrame:
        """The gate's weights for the forecast from each recent period that has a reading."""
        trained = self.restore(weights)
        inputs, unit_mm = trained.inputs(history, _EXPLAINED_PERIODS)
        recent = history[-_EXPLAINED_PERIODS:]
        gate = infer(cast(AttentionMoeNetwork, trained.network).branch_weights, inputs)
        rows = pd.MultiIndex.from_product(
            [recent.dates.astype("datetime64[us]"), history.stations, BRANCHES],
            names=["date", "station", "part"],
        ).to_frame(index=False)
        read = np.isfinite(recent.displacement_mm.ravel() + unit_mm).repeat(len(BRANCHES))
        table = rows.assign(value=gate.ravel(), unit="weight")
        return table.loc[read, EXPLANATION_COLUMNS].reset_index(drop=True)
