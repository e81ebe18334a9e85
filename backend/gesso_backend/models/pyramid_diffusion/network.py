"""The denoiser of one scale: a small U-Net that predicts the clean tokens of a window."""

from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.core.towns.ground_plans import BUILDING, STYLES
from gesso_backend.models.pyramid_diffusion.tokens import FIRST_BAND, MASK

LAYOUT = ("built", "road", "straight", "water", "green")  # shares of a window, which lead the first scale


@dataclass(frozen=True)
class ScaleConfig:
    cell: int  # metres
    coarser_cell: int  # of the scale that it refines; 0 for the first
    window: int  # cells
    widths: tuple[int, ...]  # the first works on 2 x 2 cells, and each further one on twice that


class ScaleDenoiser(nn.Module):
    """It has no norms, which on a processor cost as much as the convolutions, and no time: the masks tell that."""

    def __init__(self, config: ScaleConfig) -> None:
        super().__init__()
        self.config = config
        widths, first = config.widths, config.widths[0]
        self.stem = nn.Conv2d(MASK, first, 2, stride=2)
        self.coarser = nn.Conv2d(MASK, first, 3, padding=1) if config.coarser_cell else None
        self.condition = nn.Sequential(nn.Linear(len(STYLES) + len(LAYOUT), 64), nn.SiLU(), nn.Linear(64, sum(widths)))
        self.encoder = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.decoder = nn.ModuleList(nn.Sequential(StripPooling(width), ResidualBlock(width)) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(narrow, wide, 2, stride=2) for narrow, wide in pairwise(widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, stride=2) for narrow, wide in pairwise(widths))
        self.head = nn.Linear(first, 4 * MASK)

        codes = torch.eye(MASK + 1, MASK)  # a masked cell is all zeros
        codes[FIRST_BAND:MASK, BUILDING] = 1
        self.codes = nn.Buffer(codes, persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, tokens: Tensor, coarser: Tensor | None, styles: Tensor, layouts: Tensor) -> Tensor:
        """Logits (windows, rows, columns, MASK): those of the classes, then those of a building's bands.

        tokens: (windows, rows, columns). coarser: the same ground in the coarser scale's cells.
        styles: (windows,). layouts: (windows, len(LAYOUT)), which only the first scale reads.
        """
        features = self.stem(self._embedded(tokens))
        if self.coarser is not None and coarser is not None:
            features = features + self.coarser(F.interpolate(self._embedded(coarser), features.shape[2:]))
            layouts = torch.zeros_like(layouts)
        condition = torch.cat([F.one_hot(styles, len(STYLES)), 4 * layouts], 1)
        shifts = self.condition(condition)[..., None, None].split(list(self.config.widths), 1)

        skips = [self.encoder[0](features + shifts[0])]
        for down, block, shift in zip(self.down, self.encoder[1:], shifts[1:], strict=True):
            skips.append(block(down(skips[-1]) + shift))
        features = self.decoder[-1](skips.pop())
        for level in reversed(range(len(skips))):
            features = self.decoder[level](self.up[level](features) + skips[level])

        logits = self.head(features.permute(0, 2, 3, 1)).unflatten(-1, (2, 2, MASK))
        return logits.transpose(2, 3).reshape(*tokens.shape, MASK)

    def _embedded(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens.int(), self.codes).permute(0, 3, 1, 2)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.silu(self.first(F.silu(features))))


class StripPooling(nn.Module):
    """Tells each cell what its whole row and column hold (Hou et al., 2020), so that a street can run right across."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.columns = nn.Conv2d(width, width, (1, 3), padding=(0, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.rows(features.mean(3, keepdim=True)) + self.columns(features.mean(2, keepdim=True))
