"""The plainer networks of the first paper's comparison: recurrent, convolutional and Transformer.

Each maps (batch, window, channels) to the coming increments, (batch, horizon).
"""

from torch import Tensor, nn

from .layers import Attention, EncoderLayer, PositionalEncoding, tcn


class RecurrentNetwork(nn.Module):
    """One LSTM or GRU layer, read at the window's last step."""

    def __init__(
        self, cell: type[nn.LSTM | nn.GRU], channels: int, width: int, horizon: int
    ) -> None:
        super().__init__()
        self.cell = cell(channels, width, batch_first=True)
        self.head = nn.Linear(width, horizon)

    def forward(self, inputs: Tensor) -> Tensor:
        increments: Tensor = self.head(self.cell(inputs)[0][:, -1])
        return increments


class TcnNetwork(nn.Module):
    """Three blocks reach back 29 steps, which covers the window."""

    def __init__(self, channels: int, width: int, dropout: float, horizon: int) -> None:
        super().__init__()
        self.blocks = tcn(channels, width, blocks=3, kernel=3, dropout=dropout)
        self.head = nn.Linear(width, horizon)

    def forward(self, inputs: Tensor) -> Tensor:
        increments: Tensor = self.head(self.blocks(inputs)[:, -1])
        return increments


class TransformerNetwork(nn.Module):
    """An encoder of two layers, read at the window's last step."""

    def __init__(
        self, channels: int, width: int, hidden: int, heads: int, dropout: float, horizon: int
    ) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Linear(channels, width),
            PositionalEncoding(),
            *(EncoderLayer(Attention(width, heads), hidden, dropout) for _ in range(2)),
        )
        self.head = nn.Linear(width, horizon)

    def forward(self, inputs: Tensor) -> Tensor:
        increments: Tensor = self.head(self.encoder(inputs)[:, -1])
        return increments
