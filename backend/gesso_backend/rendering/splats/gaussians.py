"""Splats on a torch device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.splats import harmonics, quaternions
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

    def axes(self) -> Tensor:
        """(3 coordinates, 3 axes, splats), each axis a standard deviation long."""
        entries = quaternions.matrix_entries(*normalize(self.rotations).T.contiguous())
        return torch.stack(entries).view(3, 3, -1) * self.scales.T

    def colours(self, direction: Sequence[float] | Tensor) -> Tensor:
        """(splats, 3), sRGB, for a viewer who looks along the direction."""
        basis = harmonics.basis(torch.as_tensor(direction).cpu().numpy())[: self.sh_coeffs.shape[1]]
        return (0.5 + (self.sh_coeffs * self.sh_coeffs.new_tensor(basis)[:, None]).sum(1)).clamp_min(0)
