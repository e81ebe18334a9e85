"""Meshes as a dual grid gives them: finely divided, and with every other triangle or so wound backwards."""

import torch

from gesso_backend.geometry.tri_mesh import TorchTriMesh


def patch(place, side):
    """`place` takes u and v in 0..1 to (x, y, z). It has `side` squared quads."""
    line = torch.linspace(0, 1, side + 1)
    positions = torch.stack(place(*torch.meshgrid(line, line, indexing="ij")), 2).flatten(0, 1)
    firsts = torch.arange(len(positions), dtype=torch.int32).view(side + 1, -1)[:-1, :-1].reshape(-1, 1)
    triangles = (firsts + firsts.new_tensor([0, side + 1, side + 2, 0, side + 2, 1])).view(-1, 3)
    backwards = torch.rand(len(triangles), 1, generator=torch.Generator().manual_seed(0)) < 0.5
    return TorchTriMesh(positions, triangles.flip(1).where(backwards, triangles))


def ball(radius, side, share=1.0, bumps=0.0):
    """`share` of the way from its bottom to its top."""

    def place(u, v):
        around, up = 2 * torch.pi * u, torch.pi * share * v
        reach = radius * (1 + bumps * (9 * around).sin() * (8 * up).sin() * up.sin())
        return reach * around.cos() * up.sin(), reach * around.sin() * up.sin(), -reach * up.cos()

    return patch(place, side)


def joined(*meshes):
    starts = torch.tensor([0, *(len(mesh.positions) for mesh in meshes)]).cumsum(0).tolist()
    triangles = [mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)]
    return TorchTriMesh(torch.cat([mesh.positions for mesh in meshes]), torch.cat(triangles))


def edge_uses(triangles):
    """How many edges have one triangle, and how many are run through twice in one direction, as no clean mesh's are."""
    starts, ends = triangles.long().flatten(), triangles.long().roll(-1, 1).flatten()
    forwards, backwards = starts << 32 | ends, ends << 32 | starts
    return int((~torch.isin(forwards, backwards)).sum()), len(forwards) - len(forwards.unique())
