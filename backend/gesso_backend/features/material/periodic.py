"""Operations on pictures that repeat. Each takes and gives (channels, height, width), on the CPU."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import pad

_LANCZOS_REACH = 3  # pixels, of the coarser of the two pictures


def blurred(picture: Tensor, sigma: float) -> Tensor:
    """By a Gaussian, with sigma in pixels. The Fourier transform wraps, and costs the same at any sigma."""
    height, width = picture.shape[1:]
    down, across = torch.fft.fftfreq(height, device="cpu"), torch.fft.rfftfreq(width, device="cpu")
    gain = (-2 * (math.pi * sigma) ** 2 * (down[:, None] ** 2 + across**2)).exp()
    return torch.stack([torch.fft.irfft2(torch.fft.rfft2(each) * gain, (height, width)) for each in picture])


def resized(picture: Tensor, size: int) -> Tensor:
    """To a square. The values are in 0..1."""
    height, width = picture.shape[1:]
    if height == width == size:
        return picture
    margin = math.ceil(_LANCZOS_REACH * max(height / size, width / size, 1))
    box = margin, margin, margin + width, margin + height
    padded = (Image.fromarray(np.pad(each, margin, "wrap")) for each in picture.numpy())
    channels = [np.asarray(each.resize((size, size), Image.Resampling.LANCZOS, box)) for each in padded]
    return torch.from_numpy(np.stack(channels)).clamp_(0, 1)


@dataclass(frozen=True)
class Windows:
    """Squares that cover a square picture evenly, and run on across its edges. All lengths are in its cells."""

    size: int  # of the picture
    side: int  # of a window, which is at most that
    least_overlap: int = 0

    @property
    def starts(self) -> list[int]:
        """Along either axis."""
        count = math.ceil(self.size / (self.side - self.least_overlap))
        return [number * self.size // count for number in range(count)]

    def __len__(self) -> int:
        return len(self.starts) ** 2

    def blend(self, picture: Tensor, function: Callable[[Tensor], Tensor], batch_size: int = 1) -> Tensor:
        """What the function makes of each window, cross-faded where they overlap.

        It takes and gives (windows, channels, side, side). The picture and the result may each have any whole number
        of pixels to a cell, and any channels.
        """
        given = picture.shape[-1] // self.size
        padded = pad(picture, (0, self.side * given) * 2, "circular")
        corners = [(row, column) for row in self.starts for column in self.starts]
        total = None
        for batch in (corners[first : first + batch_size] for first in range(0, len(corners), batch_size)):
            made = function(torch.stack([self._window(padded, corner, given) for corner in batch])).cpu()
            factor = made.shape[-1] // self.side
            if total is None:  # with one more channel, for the weights
                total = made.new_zeros(made.shape[1] + 1, *[(self.size + self.side) * factor] * 2)
            weights = self._weights(factor)
            for corner, window in zip(batch, made, strict=True):
                self._window(total, corner, factor).add_(torch.cat([window * weights, weights]))
        assert total is not None
        size, beyond = self.size * factor, self.side * factor
        total[:, :beyond] += total[:, size:]
        total[:, :, :beyond] += total[:, :, size:]
        return total[:-1, :size, :size] / total[-1, :size, :size]

    def _window(self, padded: Tensor, corner: tuple[int, int], factor: int) -> Tensor:
        return padded.narrow(1, corner[0] * factor, self.side * factor).narrow(
            2, corner[1] * factor, self.side * factor
        )

    def _weights(self, factor: int) -> Tensor:
        """(1, side, side), falling to almost nothing at the edges, where a network sees its own padding."""
        overlap = factor * (self.side - self.size / len(self.starts))
        centres = torch.arange(self.side * factor, device="cpu") + 0.5
        ramp = (centres.minimum(centres.flip(0)) / max(overlap, 0.5)).clamp_max(1) ** 2
        return (ramp[:, None] * ramp)[None]
