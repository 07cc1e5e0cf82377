"""The second paper's TET (TCN, efficient channel attention, Transformer), and its two rivals.

Each maps a window, (batch, time, channels), to (batch, horizon).
"""

import math

from torch import Tensor, nn
from torch.nn import functional

from .layers import Attention, EncoderLayer, PositionalEncoding, mlp, tcn

# Kernels of 3, dilated by 1 and 2, reach across the whole window.
_TCN_BLOCKS, _TCN_KERNEL = 2, 3
_WIDEST_TCN = 64


class ChannelAttention(nn.Module):
    """ECA: each channel is gated by the window means of itself and its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # The odd size that ECA's authors derive from the number of channels.
        self.kernel = int((math.log2(channels) + 1) / 2) | 1
        self.mix = nn.Linear(self.kernel, 1, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        means = functional.pad(sequence.mean(dim=1), (self.kernel // 2, self.kernel // 2))
        gates: Tensor = self.mix(means.unfold(-1, self.kernel, 1)).sigmoid()
        return sequence * gates.mT


class DecoderLayer(nn.Module):
    """Self-attention, attention to the encoder and a feed-forward network, for the newest step."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.cross_attention = Attention(width, heads)
        self.feed_forward = mlp(width, width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, sequence: Tensor, memory: Tensor) -> Tensor:
        # No layer follows, so the other steps' outputs would never be read.
        newest = sequence[:, -1:]
        newest = self.norms[0](newest + self.attention(newest, sequence))
        newest = self.norms[1](newest + self.cross_attention(newest, memory))
        output: Tensor = self.norms[2](newest + self.feed_forward(newest))
        return output[:, 0]


class EncoderDecoder(nn.Module):
    """The plain Transformer: encoder layers, and one decoder layer."""

    def __init__(self, channels: int, horizon: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(channels, width), PositionalEncoding())
        self.encoder = nn.Sequential(
            *(EncoderLayer(Attention(width, heads), width) for _ in range(layers))
        )
        self.decoder = DecoderLayer(width, heads)
        self.head = _zero_head(width, horizon)

    def forward(self, window: Tensor) -> Tensor:
        tokens = self.embed(window)
        output: Tensor = self.head(self.decoder(tokens, self.encoder(tokens)))
        return output


class Tet(nn.Sequential):
    """A TCN, channel attention, and then the Transformer."""

    def __init__(self, channels: int, horizon: int, width: int, heads: int, layers: int) -> None:
        features = min(width, _WIDEST_TCN)
        super().__init__(
            tcn(channels, features, _TCN_BLOCKS, _TCN_KERNEL),
            ChannelAttention(features),
            EncoderDecoder(features, horizon, width, heads, layers),
        )


class StackedLstm(nn.Module):
    """Layers of LSTM, read at the window's last step."""

    def __init__(self, channels: int, horizon: int, width: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, width, layers, batch_first=True)
        self.head = _zero_head(width, horizon)

    def forward(self, window: Tensor) -> Tensor:
        output: Tensor = self.head(self.lstm(window)[0][:, -1])
        return output


def _zero_head(width: int, horizon: int) -> nn.Linear:
    """It starts at the training mean, so that brief training leaves no noise in the forecast."""
    head = nn.Linear(width, horizon)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head
