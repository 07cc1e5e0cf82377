"""An Autoformer-style network: series decomposition in every layer, and auto-correlation."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Attention, CausalConvolution, ChannelDropout, along_time, mlp

_MOVING_AVERAGE = 7


def decompose(sequence: Tensor) -> tuple[Tensor, Tensor]:
    """Split (batch, time, channels) into its seasonal part and its trend.

    The trend is a centred moving average, which is shorter at the ends.
    """
    times = torch.arange(sequence.shape[1], device=sequence.device)
    near = (times[:, None] - times).abs() <= _MOVING_AVERAGE // 2
    trend = along_time(near / near.sum(dim=1, keepdim=True), sequence)
    return sequence - trend, trend


class AutoCorrelation(Attention):
    """Finds the delays at which queries and keys agree best, and adds the values rolled by them."""

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        length = queries.shape[2]
        keys, values = (
            functional.pad(heads, (0, 0, length - heads.shape[2], 0)) for heads in (keys, values)
        )
        spectra = [torch.fft.rfft(heads.float(), dim=2) for heads in (queries, keys)]
        correlation = torch.fft.irfft((spectra[0] * spectra[1].conj()).mean(dim=(1, 3)), length)
        strongest, delays = correlation.topk(math.ceil(math.log(length)), dim=-1)
        weights = torch.full_like(correlation, -torch.inf).scatter(-1, delays, strongest)
        times = torch.arange(length, device=queries.device)
        rolls = weights.softmax(dim=-1)[:, (times[:, None] - times) % length]
        return rolls[:, None] @ values


class DecomposingLayer(nn.Module):
    """Auto-correlation with itself, then with the encoder if it decodes, then feed-forward.

    After each, the trend is taken out of the sequence and set aside.
    """

    def __init__(self, width: int, hidden: int, heads: int, dropout: float, decodes: bool) -> None:
        super().__init__()
        self.correlations = nn.ModuleList(AutoCorrelation(width, heads) for _ in range(1 + decodes))
        self.feed_forward = mlp(width, hidden, width)
        self.dropout = ChannelDropout(dropout)

    def forward(self, sequence: Tensor, *memory: Tensor) -> tuple[Tensor, Tensor]:
        trends = []
        for correlate, context in zip(self.correlations, (sequence, *memory), strict=True):
            sequence, trend = decompose(sequence + self.dropout(correlate(sequence, context)))
            trends.append(trend)
        sequence, trend = decompose(sequence + self.dropout(self.feed_forward(sequence)))
        return sequence, sum(trends, trend)


class AutoformerNetwork(nn.Module):
    """From (batch, window, channels) to the coming increments, (batch, horizon)."""

    def __init__(
        self, channels: int, width: int, hidden: int, heads: int, dropout: float, horizon: int
    ) -> None:
        super().__init__()
        self.horizon = horizon
        self.embed = CausalConvolution(channels, width, kernel=3)
        self.encoder = nn.ModuleList(
            DecomposingLayer(width, hidden, heads, dropout, decodes=False) for _ in range(2)
        )
        self.norm = nn.LayerNorm(width)
        self.decoder = DecomposingLayer(width, hidden, heads, dropout, decodes=True)
        self.seasonal_head = nn.Linear(width, 1)
        self.trend_head = nn.Linear(channels + width, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        memory = self.embed(inputs)
        for layer in self.encoder:
            memory, _ = layer(memory)
        # The decoder starts from the window's second half. Ahead, its seasonal part is zero and
        # its trend is the latest.
        seasonal, first_trend = decompose(inputs[:, inputs.shape[1] // 2 :])
        start = self.embed(functional.pad(seasonal, (0, 0, 0, self.horizon)))
        seasonal, trend = (
            part[:, -self.horizon :] for part in self.decoder(start, self.norm(memory))
        )
        trends = torch.cat([first_trend[:, -1:].expand(-1, self.horizon, -1), trend], dim=-1)
        increments: Tensor = (self.seasonal_head(seasonal) + self.trend_head(trends))[..., 0]
        return increments
