"""Layers that several networks share. Sequences are (batch, time, channels) throughout.

Each is built from matrix products alone, so it is deterministic on a GPU and can be stacked.
"""

from functools import cache

import torch
from torch import Tensor, nn


def along_time(matrix: Tensor, sequence: Tensor) -> Tensor:
    """Apply a (rows, time) matrix to every channel, giving (batch, rows, channels)."""
    return torch.bmm(matrix.expand(len(sequence), -1, -1), sequence)


class CausalConvolution(nn.Module):
    """A dilated convolution over the present and the past, with zeros before the start."""

    def __init__(self, channels: int, width: int, kernel: int, dilation: int = 1) -> None:
        super().__init__()
        self.lags = tuple(range(0, kernel * dilation, dilation))
        self.linear = nn.Linear(kernel * channels, width)

    def forward(self, sequence: Tensor) -> Tensor:
        batch, length, _ = sequence.shape
        # On short windows this takes half the time of `conv1d`.
        taps = along_time(_lag_matrix(length, self.lags, sequence.device), sequence)
        output: Tensor = self.linear(taps.reshape(batch, length, -1))
        return output


@cache
def _lag_matrix(length: int, lags: tuple[int, ...], device: torch.device) -> Tensor:
    times = torch.arange(length, device=device)
    sources = times[:, None] - torch.tensor(lags, device=device)
    return (sources.reshape(-1, 1) == times).float()


class ChannelDropout(nn.Module):
    """Drops a channel for a whole sequence, as neighbouring steps would give it away."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, sequence: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return sequence
        batch, _, width = sequence.shape
        kept = torch.rand(batch, 1, width, device=sequence.device) >= self.rate
        return sequence * (kept.to(sequence.dtype) / (1 - self.rate))


class TcnBlock(nn.Module):
    """The residual block of a temporal convolutional network: two causal convolutions."""

    def __init__(
        self, channels: int, width: int, kernel: int, dilation: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.body = nn.Sequential(
            CausalConvolution(channels, width, kernel, dilation),
            nn.ReLU(),
            ChannelDropout(dropout),
            CausalConvolution(width, width, kernel, dilation),
            nn.ReLU(),
            ChannelDropout(dropout),
        )
        self.shortcut = nn.Identity() if channels == width else nn.Linear(channels, width)

    def forward(self, sequence: Tensor) -> Tensor:
        output: Tensor = self.shortcut(sequence) + self.body(sequence)
        return output


def tcn(channels: int, width: int, blocks: int, kernel: int, dropout: float = 0.0) -> nn.Sequential:
    """From (batch, time, channels) to (batch, time, width). Each block doubles the dilation."""
    return nn.Sequential(
        *(
            TcnBlock(width if block else channels, width, kernel, 2**block, dropout)
            for block in range(blocks)
        )
    )


def mlp(channels: int, hidden: int, width: int) -> nn.Sequential:
    """Two linear layers with a ReLU between them, from (..., channels) to (..., width)."""
    return nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, width))


class PositionalEncoding(nn.Module):
    """Adds sines and cosines of each step's place in the window."""

    def forward(self, sequence: Tensor) -> Tensor:
        _, length, width = sequence.shape
        return sequence + _sinusoids(length, width, sequence.device).to(sequence.dtype)


@cache
def _sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    channels = torch.arange(width, device=device)
    angles = torch.arange(length, device=device)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())


class Attention(nn.Module):
    """Multi-head attention. A width that the heads do not divide is projected down and back."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        inner = width // heads * heads
        self.heads = heads
        self.query = nn.Linear(width, inner)
        self.key_value = nn.Linear(width, 2 * inner)
        self.output = nn.Linear(inner, width)

    def forward(self, sequence: Tensor, context: Tensor) -> Tensor:
        output: Tensor = self.output(self.attend(sequence, context))
        return output

    def attend(self, sequence: Tensor, context: Tensor) -> Tensor:
        """The heads side by side, before the output projection."""
        projected = self.query(sequence), *self.key_value(context).chunk(2, dim=-1)
        by_head = [role.unflatten(-1, (self.heads, -1)).transpose(1, 2) for role in projected]
        return self.mix(*by_head).transpose(1, 2).flatten(2)

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Each is (batch, heads, time, channels). Other kinds of attention replace this."""
        scores: Tensor = queries @ keys.mT * queries.shape[-1] ** -0.5
        return scores.softmax(dim=-1) @ values


class EncoderLayer(nn.Module):
    """Attention and a feed-forward network, each residual and then normalised.

    The sequence attends to itself, unless it is given a context, as in a decoder.
    """

    def __init__(self, attention: Attention, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        width = attention.query.in_features
        self.attention = attention
        self.feed_forward = mlp(width, hidden, width)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = ChannelDropout(dropout)

    def forward(self, sequence: Tensor, context: Tensor | None = None) -> Tensor:
        attended = self.attention(sequence, sequence if context is None else context)
        sequence = self.norms[0](sequence + self.dropout(attended))
        output: Tensor = self.norms[1](sequence + self.dropout(self.feed_forward(sequence)))
        return output
