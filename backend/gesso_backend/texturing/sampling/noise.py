"""Starting noise that belongs to the surface, so that views of one place begin alike."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gesso_backend.rendering.view import View


def draw_noise(shape: Sequence[int], generator: torch.Generator, device: torch.device) -> Tensor:
    """Drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(*shape, generator=generator, device="cpu").to(device)


def share_noise(noise: Tensor, views: Sequence[View], stride: int) -> Tensor:
    """`noise` (views, channels, height, width), with one value for all views of each latent-sized voxel.

    Values are only copied, and at most once into any view, so each view keeps white noise of variance 1.
    """
    voxel = min(view.camera.width for view in views) * stride / views[0].size
    cells, keys = [], []
    for number, view in enumerate(views):
        mask, points = view.points(stride)
        x, y, z = ((points.positions.cpu() + 2) / voxel).long().unbind(1)
        own_keys, claimants, _ = _first_of_each(x << 40 | y << 20 | z)
        cells.append(mask.cpu().flatten().nonzero()[claimants, 0] + number * mask.numel())
        keys.append(own_keys)
    _, sources, groups = _first_of_each(torch.cat(keys))
    targets = torch.cat(cells).to(noise.device)
    by_channel = noise.transpose(0, 1).flatten(1).clone()
    by_channel[:, targets] = by_channel[:, targets[sources[groups].to(noise.device)]]
    return by_channel.view_as(noise.transpose(0, 1)).transpose(0, 1).contiguous()


def _first_of_each(keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct keys, where each first stands, and which of them every key is."""
    distinct, groups = keys.unique(return_inverse=True)
    places = torch.arange(len(keys), device=keys.device)
    first = torch.zeros_like(distinct).scatter_reduce_(0, groups, places, "amin", include_self=False)
    return distinct, first, groups
