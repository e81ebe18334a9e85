"""Other people's test meshes, which lie beside the checkout and never in it."""

import io
from pathlib import Path

import bpy
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gesso.features.texture import requesting
from gesso.features.texture.snapshot import TextureSnapshot
from gesso.scene.io import files
from gesso.scene.shading import materials
from gesso_backend.core.data import Mesh
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.runtime.devices import best_device

SHARED = Path(__file__).resolve().parents[2] / "shared"
NAMES = (
    *("avocado", "barrel", "bob", "boombox", "building", "fence", "flight_helmet"),
    *("knight", "mountain", "mug", "skull", "spaceship", "spot", "water_bottle"),
)


def load(name: str) -> list[bpy.types.Object]:
    return files.open_input(SHARED / "assets/meshes" / f"{name}.glb").objects


def mesh_of(objects: list[bpy.types.Object], uv: str = "auto") -> Mesh:
    """What a job on the objects would send."""
    return _request(objects, TextureOptions("any", size=1024, uv=uv)).mesh


def request_for(name: str, options: TextureOptions) -> TextureRequest:
    return _request(load(name), options)


def _request(objects: list[bpy.types.Object], options: TextureOptions) -> TextureRequest:
    snapshot = TextureSnapshot(dict.fromkeys(objects), options)
    if snapshot.needs_new_map:
        for _ in snapshot.unwrap():
            pass
    return requesting.request(snapshot, previews=False)


def surface_of(objects: list[bpy.types.Object]) -> DeviceMesh:
    return DeviceMesh.from_mesh(mesh_of(objects), best_device())


def base_colour(material: bpy.types.Material, size: int | None = None) -> Tensor:
    """A material's packed texture, (3, size, size), sRGB, row 0 at v = 0."""
    image, _ = materials.colour_source(material)
    assert image, f"{material.name} has no texture"
    picture = Image.open(io.BytesIO(image.packed_file.data)).convert("RGB")
    if size:
        picture = picture.resize((size, size), Image.Resampling.BOX)
    return torch.tensor(np.array(picture)[::-1].copy()).permute(2, 0, 1) / 255
