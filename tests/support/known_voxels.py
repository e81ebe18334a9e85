"""TRELLIS.2 on a coarse grid, where its decoder can be made to give a material that spells out each voxel's place."""

from dataclasses import replace

import torch

from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.trellis.v2.stages import Stages
from gesso_backend.models.trellis.v2.voxeliser import SPAN

RESOLUTION = 128


def material_of(positions):
    """(points, 6) from positions in -1..1: colour, metallic, roughness and alpha. No two channels are alike."""
    x, y, z = torch.as_tensor(positions).T
    return torch.stack([0.5 + 0.4 * x, 0.5 + 0.4 * y, 0.5 + 0.4 * z, 0.3 - 0.2 * x, 0.7 - 0.2 * z, 0 * x], 1)


def shrink_grid(monkeypatch, resolution=RESOLUTION):
    spec = manifest().models["trellis2"]
    settings = replace(spec.settings, resolutions={str(resolution): 1.0})
    monkeypatch.setitem(manifest().models, "trellis2", replace(spec, settings=settings))


def decode_known_material(monkeypatch):
    """All the networks still run, and the voxels are the decoder's own."""
    decoded_on = Stages.decoded_on

    def known(self, *args):
        voxels = decoded_on(self, *args)[1]
        return material_of(((voxels + 0.5) / RESOLUTION - 0.5) * 2 / SPAN), voxels

    shrink_grid(monkeypatch)
    monkeypatch.setattr(Stages, "decoded_on", known)
