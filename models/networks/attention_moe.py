"""The first paper's network. The numbers in the comments are those of its equations."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .inputs import CHANNELS
from .layers import Attention, PositionalEncoding, mlp, tcn
from .mse_tcn import FrequencyModulation, MultiScaleBlock

BRANCHES = ("trend", "periodic", "environment")


@dataclass(frozen=True)
class AttentionMoeDesign:
    """The network's sizes, and the parts that an ablation takes out."""

    width: int
    # Of the experts and the fusion.
    hidden: int
    blocks: int
    heads: int
    dropout: float
    cross_attention: bool = True
    moe: bool = True
    squeeze_excite: bool = True
    top_k: int = 2


class AttentionMoeNetwork(nn.Module):
    """From (batch, window, channels) to the coming increments, (batch, horizon)."""

    def __init__(self, design: AttentionMoeDesign, window: int, horizon: int) -> None:
        super().__init__()
        width, hidden, dropout = design.width, design.hidden, design.dropout
        self.top_k = design.top_k
        self.context = mlp(window * CHANNELS["auxiliary"], width, width)
        self.trend = tcn(CHANNELS["trend"], width, design.blocks, 3, dropout)
        self.environment = tcn(CHANNELS["environment"], width, design.blocks, 3, dropout)
        self.periodic = nn.Sequential(
            nn.Linear(CHANNELS["periodic"], width),
            *(MultiScaleBlock(width, dropout, design.squeeze_excite) for _ in range(design.blocks)),
        )
        self.modulation = FrequencyModulation(width, window)
        self.position = PositionalEncoding()
        self.attention = Attention(width, design.heads) if design.cross_attention else None
        self.experts = nn.ModuleList(mlp(2 * width, hidden, width) for _ in BRANCHES)
        self.gate = nn.Linear((len(BRANCHES) + 1) * width, len(BRANCHES)) if design.moe else None
        self.fusion = mlp(2 * width, hidden, width)
        self.head = nn.Linear(width, horizon)

    def forward(self, inputs: Tensor) -> Tensor:
        tokens, context = self._encode(inputs)
        summaries, weights = self._route(tokens, context)
        mixed = (weights[..., None] * summaries).sum(dim=1)  # (12)
        fused = self.fusion(torch.cat([self._interact(*tokens), mixed], dim=-1))  # (13)
        increments: Tensor = self.head(fused)  # (14)
        return increments

    def branch_weights(self, inputs: Tensor) -> Tensor:
        """The gate's weights, (batch, branches), which add up to one."""
        return self._route(*self._encode(inputs))[1]

    def _encode(self, inputs: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each branch's tokens, (batch, window, width), and the context, (batch, width)."""
        trend, periodic, environment, auxiliary = inputs.split(list(CHANNELS.values()), dim=-1)
        context = self.context(auxiliary.flatten(1))
        periodic = self.modulation(self.periodic(periodic), context)
        return [self.trend(trend), periodic, self.environment(environment)], context

    def _interact(self, trend: Tensor, periodic: Tensor, environment: Tensor) -> Tensor:
        if self.attention is None:
            return (trend + periodic + environment).mean(dim=1) / len(BRANCHES)
        others = torch.cat([self.position(periodic), self.position(environment)], dim=1)
        # (11). The output projection is linear, so pooling first gives the same for less work.
        pooled = self.attention.attend(self.position(trend), others).mean(dim=1)
        interaction: Tensor = self.attention.output(pooled)
        return interaction

    def _route(self, tokens: list[Tensor], context: Tensor) -> tuple[Tensor, Tensor]:
        """The branches' summaries, (batch, branches, width), and their weights."""
        summaries = [
            expert(torch.cat([branch[:, -1], branch.mean(dim=1)], dim=-1))
            for expert, branch in zip(self.experts, tokens, strict=True)
        ]
        stacked = torch.stack(summaries, dim=1)
        if self.gate is None:
            return stacked, torch.full_like(stacked[..., 0], 1 / len(BRANCHES))
        scores = self.gate(torch.cat([*summaries, context], dim=-1))
        kept, branches = scores.topk(self.top_k, dim=-1)
        return stacked, torch.full_like(scores, -torch.inf).scatter(-1, branches, kept).softmax(-1)
