"""An Informer-style network: ProbSparse attention, distilling, and one-pass decoding."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Attention, CausalConvolution, EncoderLayer, PositionalEncoding

_SAMPLING_FACTOR = 3


def sparse_count(length: int) -> int:
    """How many of so many keys are sampled, and how many queries attend."""
    return min(length, math.ceil(_SAMPLING_FACTOR * math.log(length + 1)))


class ProbSparseAttention(Attention):
    """Only the queries whose attention is furthest from uniform attend. The rest get the mean."""

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        length = keys.shape[2]
        # The keys are sampled evenly, not at random, so that a forecast is repeatable.
        sample = torch.linspace(0, length - 1, sparse_count(length), device=keys.device).long()
        scores = queries.detach() @ keys.detach()[:, :, sample].mT
        sparsity = scores.amax(dim=-1) - scores.mean(dim=-1)
        active = sparsity.topk(sparse_count(queries.shape[2]), dim=-1).indices
        places = active[..., None].expand(-1, -1, -1, queries.shape[-1])
        attended = super().mix(queries.gather(2, places), keys, values)
        means = values.mean(dim=2, keepdim=True).expand_as(queries)
        # In a stack under mixed precision, products come out in bfloat16 and layers in float32.
        return means.scatter(2, places, attended.to(means.dtype))


class Distilling(nn.Module):
    """A convolution, then max pooling that halves the sequence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = CausalConvolution(width, width, kernel=3)

    def forward(self, sequence: Tensor) -> Tensor:
        features = functional.elu(self.convolution(sequence))
        return torch.unflatten(features[:, sequence.shape[1] % 2 :], 1, (-1, 2)).amax(dim=2)


class InformerNetwork(nn.Module):
    """From (batch, window, channels) to the coming increments, (batch, horizon)."""

    def __init__(
        self, channels: int, width: int, hidden: int, heads: int, dropout: float, horizon: int
    ) -> None:
        super().__init__()
        self.horizon = horizon
        self.embed = nn.Sequential(CausalConvolution(channels, width, 3), PositionalEncoding())
        self.encoder = nn.Sequential(
            EncoderLayer(ProbSparseAttention(width, heads), hidden, dropout),
            Distilling(width),
            EncoderLayer(ProbSparseAttention(width, heads), hidden, dropout),
        )
        self.self_attention = ProbSparseAttention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.decoder = EncoderLayer(Attention(width, heads), hidden, dropout)
        self.head = nn.Linear(width, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        memory = self.encoder(self.embed(inputs))
        # The window's second half, then a blank for each step ahead, so there is nothing to mask.
        start = functional.pad(inputs[:, inputs.shape[1] // 2 :], (0, 0, 0, self.horizon))
        tokens = self.embed(start)
        tokens = self.norm(tokens + self.self_attention(tokens, tokens))[:, -self.horizon :]
        increments: Tensor = self.head(self.decoder(tokens, memory))[..., 0]
        return increments
