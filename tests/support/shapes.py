"""Meshes made without Blender."""

from dataclasses import replace

import numpy as np

from gesso_backend.core.data import Mesh
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.runtime.devices import best_device


def soup(corners, uvs=None):
    """Flat-shaded, from (triangles, 3, 3)."""
    corners = np.asarray(corners, np.float32)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    return Mesh(
        corners.reshape(-1, 3),
        np.arange(3 * len(corners), dtype=np.int32).reshape(-1, 3),
        normals[:, None].repeat(3, 1),
        np.asarray(np.zeros((len(corners), 3, 2)) if uvs is None else uvs, np.float32),
        np.zeros(len(corners), np.int32),
    )


def patch(function, rows, columns):
    """A grid over the UV square, placed by `function(u, v)`."""
    u, v = np.meshgrid(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1))
    index = np.arange(u.size, dtype=np.int32).reshape(u.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    positions = np.stack(np.broadcast_arrays(*function(u, v)), -1).reshape(-1, 3).astype(np.float32)
    flat = soup(positions[triangles], np.stack([u, v], -1).reshape(-1, 2)[triangles])
    return replace(flat, positions=positions, triangles=triangles)


def wall(y=0.0, half=1.0):
    """Faces the front, with u to the right and v upwards."""
    return patch(lambda u, v: (half * (2 * u - 1), y, half * (2 * v - 1)), 1, 1)


def lathe(radii, heights, rows=24):
    def place(u, v):
        radius, height = (np.interp(v, np.linspace(0, 1, len(radii)), values) for values in (radii, heights))
        return radius * np.cos(2 * np.pi * u), radius * np.sin(2 * np.pi * u), height

    return patch(place, rows, 32)


def ball(radius=1.0):
    angles = np.linspace(0, np.pi, 25)
    return lathe(radius * np.sin(angles), -radius * np.cos(angles))


def cup():
    """Deep and narrow, so that its inner wall is hard to see."""
    return lathe([0, 0.5, 0.5, 0.4, 0.4, 0], [-1, -1, 1, 1, -0.9, -0.9], rows=20)


def join(*meshes, own_textures=False):
    starts = np.cumsum([0, *(len(mesh.positions) for mesh in meshes)]).tolist()
    return Mesh(
        np.concatenate([mesh.positions for mesh in meshes]),
        np.concatenate([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.uvs for mesh in meshes]),
        np.concatenate([mesh.textures + index * own_textures for index, mesh in enumerate(meshes)]),
    )


def moved(mesh, *offset):
    return replace(mesh, positions=mesh.positions + np.array(offset, np.float32))


def surface(mesh):
    return DeviceMesh.from_mesh(mesh, best_device())
