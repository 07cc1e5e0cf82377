"""The first paper's baselines, on the same inputs, target and training as its model.

The `paper` sizes match its parameter counts. It gives none for the GRU and the TCN.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from slopecast.models.networks.autoformer import AutoformerNetwork
from slopecast.models.networks.baselines import RecurrentNetwork, TcnNetwork, TransformerNetwork
from slopecast.models.networks.informer import InformerNetwork
from slopecast.models.networks.inputs import ALL_CHANNELS

from .network_windows import WindowForecaster

_COMPACT_ATTENTION = {"width": 16, "hidden": 32, "heads": 2, "dropout": 0.1}


class _Baseline(WindowForecaster):
    def network(self, window: int, horizon: int) -> Callable[[], nn.Module]:
        architecture, compact, paper = _ARCHITECTURES[type(self)]
        sizes = compact if self.size == "compact" else paper
        return partial(architecture, channels=ALL_CHANNELS, horizon=horizon, **sizes)


class Lstm(_Baseline):
    """One layer of long short-term memory."""


class Gru(_Baseline):
    """One layer of gated recurrent units."""


class Tcn(_Baseline):
    """A temporal convolutional network, with every input in a single branch."""


class Transformer(_Baseline):
    """A Transformer encoder."""


class Informer(_Baseline):
    """ProbSparse attention and distilling."""


class Autoformer(_Baseline):
    """Series decomposition and auto-correlation."""


# Each model's network, and its keyword arguments at the compact size and at the paper's.
_ARCHITECTURES: dict[type, tuple[type[nn.Module], dict[str, Any], dict[str, Any]]] = {
    Lstm: (RecurrentNetwork, {"cell": nn.LSTM, "width": 24}, {"cell": nn.LSTM, "width": 73}),
    Gru: (RecurrentNetwork, {"cell": nn.GRU, "width": 24}, {"cell": nn.GRU, "width": 86}),
    Tcn: (TcnNetwork, {"width": 16, "dropout": 0.1}, {"width": 64, "dropout": 0.1}),
    Transformer: (
        TransformerNetwork,
        _COMPACT_ATTENTION,
        {"width": 128, "hidden": 512, "heads": 4, "dropout": 0.1},
    ),
    Informer: (
        InformerNetwork,
        _COMPACT_ATTENTION,
        {"width": 128, "hidden": 704, "heads": 4, "dropout": 0.1},
    ),
    Autoformer: (
        AutoformerNetwork,
        _COMPACT_ATTENTION,
        {"width": 160, "hidden": 1024, "heads": 4, "dropout": 0.1},
    ),
}
