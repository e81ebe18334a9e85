"""A depth estimator that knows the answer, since the test has saved it."""

import numpy as np
import torch
from torch.nn.functional import interpolate

from gesso_backend.core import paths
from gesso_backend.models.protocols import DepthEstimate


def answer_file():
    return paths.home() / "known_depth.npz"


class KnownDepth:
    """Without an answer, it sees a wall that leans back."""

    def estimate_depth(self, image, fov, detail):
        size = image.shape[1:]
        if not answer_file().exists():
            depth = 1 / torch.linspace(0.25, 0.5, size[0])[:, None].expand(size)
            return DepthEstimate(depth, torch.tensor([0.0, 0, 1]).expand(*size, 3), fov or 60)
        with np.load(answer_file()) as known:
            maps = torch.from_numpy(np.dstack([known["depth"], known["normals"]])).float().permute(2, 0, 1)
            maps = interpolate(maps[None], size, mode="nearest-exact")[0].permute(1, 2, 0)
            return DepthEstimate(maps[..., 0], maps[..., 1:], fov or float(known["fov"]))
