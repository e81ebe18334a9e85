"""Splats on a torch device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.splats import harmonics
from gesso_backend.core.splats.cloud import Splats


@dataclass(frozen=True)
class Gaussians:
    """The arrays of `Splats`, except that a rotation may have any length."""

    means: Tensor
    scales: Tensor
    rotations: Tensor
    opacities: Tensor
    sh_coeffs: Tensor

    @classmethod
    def from_numpy(cls, splats: Splats, device: torch.device) -> Self:
        return cls(*(torch.tensor(array, device=device) for array in vars(splats).values()))

    def __len__(self) -> int:
        return len(self.means)

    def to_numpy(self) -> Splats:
        tensors = self.means, self.scales, normalize(self.rotations), self.opacities, self.sh_coeffs
        return Splats(*(tensor.detach().cpu().numpy() for tensor in tensors))

    def axes_along(self, directions: Tensor) -> Tensor:
        """(directions, 3 axes, splats): the dot products of directions (n, 3) with axes a standard deviation long."""
        rotations = self.rotations.T.contiguous()
        w, vector = (rotations * rotations.square().sum(0).clamp_min(1e-24).rsqrt()).split([1, 3])
        # Each direction d is turned into the splat's own space: (2w² - 1) d + 2 (d·v) v + 2w (d x v).
        identity = torch.eye(3, dtype=w.dtype, device=w.device)
        crossed = torch.linalg.cross(identity[None], directions[:, None]) @ vector
        half = (directions[..., None] * (w.square() - 0.5)).addcmul((directions @ vector)[:, None], vector)
        return half.addcmul(w, crossed) * (2 * self.scales.T.contiguous())

    def colours(self, direction: Sequence[float] | Tensor) -> Tensor:
        """(splats, 3), sRGB, for a viewer who looks along the direction."""
        if self.sh_coeffs.shape[1] == 1:
            return harmonics.base_colours(self.sh_coeffs.squeeze(1)).clamp_min(0)
        basis = harmonics.basis(torch.as_tensor(direction).cpu().numpy())[: self.sh_coeffs.shape[1]]
        return (0.5 + (self.sh_coeffs * self.sh_coeffs.new_tensor(basis)[:, None]).sum(1)).clamp_min(0)
