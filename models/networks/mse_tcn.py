"""The first paper's periodic branch, MSE-TCN. The numbers are those of its equations."""

import torch
from torch import Tensor, nn

from .layers import CausalConvolution, ChannelDropout, along_time, mlp

# The kernel and the dilation of each parallel convolution.
_SCALES = ((2, 1), (3, 2), (4, 4))
_SQUEEZE = 4
_BANDS = 4


class MultiScaleBlock(nn.Module):
    """Parallel causal convolutions, fused, recalibrated by channel, and added to the input."""

    def __init__(self, width: int, dropout: float, squeeze_excite: bool) -> None:
        super().__init__()
        self.scales = nn.ModuleList(CausalConvolution(width, width, *scale) for scale in _SCALES)
        self.dropout = ChannelDropout(dropout)
        self.fuse = nn.Linear(len(_SCALES) * width, width)
        self.excite = mlp(width, width // _SQUEEZE, width) if squeeze_excite else None

    def forward(self, sequence: Tensor) -> Tensor:
        scales = torch.cat([convolve(sequence) for convolve in self.scales], dim=-1)
        fused: Tensor = self.fuse(self.dropout(scales.relu()))  # (2), (3)
        if self.excite is not None:
            fused = fused * self.excite(fused.mean(dim=1, keepdim=True)).sigmoid()  # (4) to (6)
        return sequence + fused


class FrequencyModulation(nn.Module):
    """Scales each channel by what the spectrum and the auxiliary context say of this window."""

    basis: Tensor

    def __init__(self, width: int, window: int) -> None:
        super().__init__()
        frame = window * 2 // 3
        basis = stft_basis(window, frame, hop=max(frame // 4, 1))
        self.frames, self.frequencies = basis.shape[1:3]
        self.register_buffer("basis", basis.flatten(0, 2), persistent=False)
        self.coefficients = mlp(_BANDS + width, width, width)

    def forward(self, sequence: Tensor, context: Tensor) -> Tensor:
        bands = [band.mean(dim=1) for band in self.power(sequence).tensor_split(_BANDS, dim=1)]
        conditions = torch.cat([torch.stack(bands, dim=1).log1p(), context], dim=-1)
        # (9), (10). The coefficients start near one, so modulation begins as no change.
        modulated: Tensor = 2 * self.coefficients(conditions).sigmoid()[:, None] * sequence
        return modulated

    def power(self, sequence: Tensor) -> Tensor:
        """(7), (8): the power at each frequency, averaged over frames and channels."""
        parts = along_time(self.basis, sequence).square().mean(dim=-1)
        return torch.unflatten(parts, 1, (-1, self.frequencies)).sum(dim=1) / self.frames


def stft_basis(length: int, frame: int, hop: int) -> Tensor:
    """The short-time Fourier transform as a matrix: (real and imaginary, frames, bins, length).

    Unlike an FFT, a matrix product runs in bfloat16.
    """
    window = torch.hann_window(frame)
    impulses = torch.stft(
        torch.eye(length), frame, hop, window=window, center=False, return_complex=True
    )
    return torch.view_as_real(impulses / window.sum()).permute(3, 2, 1, 0)
