"""Starting noise that belongs to the surface, so that views of one place begin alike."""

from collections.abc import Sequence

import numpy as np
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
        own_keys, claimants = np.unique((x << 40 | y << 20 | z).numpy(), return_index=True)
        cells.append(np.flatnonzero(mask.cpu().numpy())[claimants] + number * mask.numel())
        keys.append(own_keys)
    _, firsts, groups = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    targets = torch.tensor(np.concatenate(cells), device=noise.device)
    by_channel = noise.transpose(0, 1).flatten(1).clone()
    by_channel[:, targets] = by_channel[:, targets[torch.tensor(firsts[groups], device=noise.device)]]
    return by_channel.view_as(noise.transpose(0, 1)).transpose(0, 1).contiguous()
