"""MoGe-2's network: DINOv2, a convolutional neck, and heads for points, normals, the mask and the scale.

Apart from DINOv2's, the layers have the names that they have in the checkpoint.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.models.dinov2.modeling_dinov2 import Dinov2Embeddings

PATCH = 14  # pixels
_POSITION_OFFSET = 0.1  # patches


@dataclass(frozen=True)
class StackSizes:
    """Of the neck or a head, for each level. Each level's grid is twice as fine as the one before."""

    inputs: Sequence[int]
    widths: Sequence[int]
    blocks: Sequence[int]


@dataclass(frozen=True)
class PointMap:
    """In OpenCV's axes: x right, y down, z ahead. The points lack a shift along z, and then the scale."""

    points: Tensor  # (height, width, 3)
    normals: Tensor  # (height, width, 3)
    mask: Tensor  # (height, width), the probability that the pixel shows a surface
    scale: Tensor  # one number


def view_coordinates(rows: int, columns: int, aspect: float, device: torch.device) -> Tensor:
    """(2, rows, columns): u to the right and v down, at the cells' centres. The picture's corners are at distance 1."""
    u, v = (
        side / math.hypot(1, aspect) * ((2 * torch.arange(count, device=device) + 1) / count - 1)
        for side, count in ((aspect, columns), (1, rows))
    )
    return torch.stack(torch.meshgrid(u, v, indexing="xy"))


def patch_grid(aspect: float, tokens: int) -> tuple[int, int]:
    """Rows and columns."""
    return max(round(math.sqrt(tokens / aspect)), 1), max(round(math.sqrt(tokens * aspect)), 1)


class OffsetEmbeddings(Dinov2Embeddings):
    """Resamples the positions as Meta's DINOv2 does. transformers leaves out the offset, and gives other features."""

    def interpolate_pos_encoding(self, embeddings: Tensor, height: int, width: int) -> Tensor:
        own, patches = self.position_embeddings[:, :1], self.position_embeddings[:, 1:]
        side, grid = math.isqrt(patches.shape[1]), (height // PATCH, width // PATCH)
        if grid == (side, side):
            return self.position_embeddings
        factors = [(count + _POSITION_OFFSET) / side for count in grid]
        resampled = F.interpolate(patches.float().mT.unflatten(2, (side, side)), scale_factor=factors, mode="bicubic")
        return torch.cat([own, resampled.flatten(2).mT.to(own.dtype)], 1)


class MogeEncoder(nn.Module):
    image_mean: Tensor
    image_std: Tensor

    def __init__(self, backbone: Any, layers: Sequence[int], width: int) -> None:
        """`layers` are the blocks of the backbone whose outputs are summed."""
        super().__init__()
        self.backbone, self.layers = backbone, layers
        self.output_projections = nn.ModuleList(nn.Conv2d(backbone.config.hidden_size, width, 1) for _ in layers)
        for name in ("image_mean", "image_std"):
            self.register_buffer(name, torch.empty(1, 3, 1, 1))

    def forward(self, image: Tensor, rows: int, columns: int) -> tuple[Tensor, Tensor]:
        """From sRGB, (1, 3, height, width), to features, (1, width, rows, columns), and the class token."""
        image = F.interpolate(image, (rows * PATCH, columns * PATCH), mode="bilinear", antialias=True)
        tokens, taken = self.backbone.embeddings((image - self.image_mean) / self.image_std), []
        for number, block in enumerate(self.backbone.encoder.layer):  # `output_hidden_states` would add hooks
            tokens = block(tokens)
            if number in self.layers:
                taken.append(self.backbone.layernorm(tokens))
        grids = (each[:, 1:].mT.unflatten(2, (rows, columns)) for each in taken)
        features = [project(grid) for project, grid in zip(self.output_projections, grids, strict=True)]
        return torch.stack(features).sum(0), taken[-1][:, 0]


def _conv(before: int, after: int) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, padding=1, padding_mode="replicate")


class ResidualConvBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({"2": _conv(width, width), "5": _conv(width, width)})

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers["5"](self.layers["2"](x.relu()).relu())


class ConvStack(nn.Module):
    """The neck, or the body of a head."""

    def __init__(self, sizes: StackSizes) -> None:
        super().__init__()
        self.input_blocks = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in zip(sizes.inputs, sizes.widths, strict=True))
        self.res_blocks = nn.ModuleList(
            nn.Sequential(*(ResidualConvBlock(width) for _ in range(count)))
            for width, count in zip(sizes.widths, sizes.blocks, strict=True)
        )
        *learnt, last = pairwise(sizes.widths)
        self.resamplers = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(before, after, 2, 2), _conv(after, after)) for before, after in learnt
        )
        self.resamplers.append(nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), _conv(*last)))

    def levels(self, inputs: Iterable[Tensor]) -> Iterator[Tensor]:
        """Each level's output, from each one's input: (1, channels, rows, columns) both."""
        x = None
        for level, given in enumerate(inputs):
            added = self.input_blocks[level](given)
            x = self.res_blocks[level](added if x is None else self.resamplers[level - 1](x) + added)
            yield x


class ConvHead(ConvStack):
    def __init__(self, sizes: StackSizes, channels: int) -> None:
        super().__init__(sizes)
        self.output_blocks = nn.ModuleDict({str(len(sizes.widths) - 1): nn.Conv2d(sizes.widths[-1], channels, 1)})

    def forward(self, inputs: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        """(height, width, channels), in float32."""
        (*_, last), (output,) = self.levels(inputs), self.output_blocks.values()
        return F.interpolate(output(last.float()), size, mode="bilinear")[0].permute(1, 2, 0)


class MogeNetwork(nn.Module):
    def __init__(self, encoder: MogeEncoder, stacks: dict[str, StackSizes], scale_widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.neck = encoder, ConvStack(stacks["neck"])
        self.points_head = ConvHead(stacks["points_head"], 3)
        self.normal_head = ConvHead(stacks["normal_head"], 3)
        self.mask_head = ConvHead(stacks["mask_head"], 1)
        layers = [layer for pair in pairwise(scale_widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        self.scale_head = nn.Sequential(*layers[:-1])

    def forward(self, image: Tensor, tokens: int) -> PointMap:
        """image: (3, height, width), sRGB in 0..1, float32."""
        size, aspect = image.shape[1:], image.shape[2] / image.shape[1]
        rows, columns = patch_grid(aspect, tokens)
        features, class_token = self.encoder(image[None], rows, columns)
        first, *finer = (
            view_coordinates(rows << level, columns << level, aspect, image.device)[None].to(features.dtype)
            for level in range(len(self.neck.input_blocks))
        )
        levels = list(self.neck.levels([torch.cat([features, first], 1), *finer]))
        slopes, log_z = self.points_head(levels, size).split(2, 2)
        return PointMap(
            torch.cat([slopes * log_z.exp(), log_z.exp()], 2),
            F.normalize(self.normal_head(levels, size), dim=2),
            self.mask_head(levels, size)[..., 0].sigmoid(),
            self.scale_head(class_token.float()).exp().squeeze(),
        )
