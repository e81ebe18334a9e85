"""One request of every kind, made without Blender. None needs the result of another."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.gpu.weights import LORA
from gesso_backend.core import recipes
from gesso_backend.core.data import ImageData, InputImage, Mesh, SceneCamera, SurfaceAttribute, TriMesh
from gesso_backend.core.splats import harmonics
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.core.towns.areas import TownArea
from gesso_backend.features.assemble.spec import AssembleOptions, AssembleRequest
from gesso_backend.features.furnish.spec import FurnishOptions, FurnishRequest, plain_room
from gesso_backend.features.material.spec import MaterialOptions, MaterialRequest
from gesso_backend.features.mesh.spec import BakeRequest, MeshOptions, ShapeRequest, SplatsToMeshRequest
from gesso_backend.features.picture.spec import PictureOptions, PictureRequest
from gesso_backend.features.project.spec import ProjectOptions, ProjectRequest
from gesso_backend.features.relief.spec import ReliefOptions, ReliefRequest
from gesso_backend.features.splats.spec import SplatOptions, SplatRequest, TexturedMesh
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest, TextureTile
from gesso_backend.features.town.spec import TownOptions, TownRequest
from tests.support import rooms, shapes

_PROMPT = "red brick"


def every_kind(small: bool) -> dict[str, object]:
    """In an order that loads each image model once."""
    picture = _picture_file()
    return {
        "texture, sd15": _texture(small, "sd15"),
        "texture, sdxl": _texture(small, "sdxl", refine=True),
        "texture, mv-adapter": _texture(small, "mv-adapter", views=None),
        "texture, sequential": _texture(small, "sdxl", method="sequential", steps=4),
        "texture, interlaced and fast": _texture(small, "sdxl", method="interlaced", quality="fast", steps=4),
        "texture, repaint": _repaint(_texture(small, "sdxl", steps=4)),
        "texture, PBR and occlusion": _texture(small, "sdxl", steps=2, pbr=True, normal_map=True, occlusion=True),
        "texture, a room": _room(small),
        "texture, detail and a seamless axis": replace(
            _texture(small, "sdxl", steps=3, detail=1, seamless="x"),
            mesh=shapes.wall(),
            tiles=[TextureTile(100 if small else 2048)],
        ),
        "project, with a fill": _projection(small, picture),
        "material": MaterialRequest(
            MaterialOptions("cobblestone", model="sdxl", size=96 if small else 2048, seed=1, steps=3)
        ),
        "picture": PictureRequest(PictureOptions("a chest", "sdxl", seed=1)),
        "texture, reference and LoRA": replace(
            _texture(small, "sdxl", steps=2, reference="picture.png", loras=((LORA, 0.8),)), reference=picture
        ),
        "mesh, trellis": ShapeRequest(
            MeshOptions(image=("picture.png",), model="trellis", seed=1), [InputImage("picture.png", picture)]
        ),
        "mesh, trellis2": ShapeRequest(
            MeshOptions(image=("picture.png",), model="trellis2", seed=1, retries=0, steps=1 if small else None),
            [InputImage("picture.png", picture)],
        ),
        "texture, trellis2": _in_voxels(small, picture),
        "mesh, starter": ShapeRequest(MeshOptions("a chair", model="starter", seed=1, steps=2 if small else None)),
        "bake, from splats": _bake(small, splats=_splats(small)),
        "bake, from a picture": _bake(small, cutout=ImageData(np.array(Image.open(io.BytesIO(picture))), srgb=True)),
        "relief": ReliefRequest(
            ReliefOptions(("picture.png",), resolution_level=0 if small else 9), InputImage("picture.png", picture)
        ),
        "town": TownRequest(TownOptions(seed=1), TownArea(0, 0, *[32 if small else 512] * 2)),
        "assemble": AssembleRequest(AssembleOptions(seed=1)),
        "furnish": FurnishRequest(FurnishOptions(seed=1), plain_room(*[2.5 if small else 5] * 2)),
        "splats": _fit(small),
        "splats to mesh": SplatsToMeshRequest(MeshOptions(source=("splats",), seed=1), _splats(small)),
    }


def compared_with_the_processor(small: bool) -> dict[str, TextureRequest]:
    """Short enough for a processor."""
    return {
        "precision, starter": _texture(small, "starter", views=4, size=512),
        "precision, sd15": _texture(small, "sd15", views=1, steps=1, size=512),
    }


def under_a_cap(small: bool) -> TextureRequest:
    """More steps would take no more memory. Prefetching learns the layers' order in the first."""
    return _texture(small, "sdxl", steps=4)


def _texture(small: bool, model: str, **options: Any) -> TextureRequest:
    """Of a cup, whose inside needs close-ups."""
    options = {"size": 1024, "views": 8, "refine": False} | options
    if small:
        options |= {"size": 64, "views": options["views"] and 2, "steps": 3}
    return TextureRequest(shapes.cup(), TextureOptions(_PROMPT, model, seed=1, **options), previews=True)


def _in_voxels(small: bool, picture: bytes) -> TextureRequest:
    """The grid is as fine in a small run, so that paints a wire, which fills little of it."""
    request = replace(_texture(small, "trellis2", views=None, reference="picture.png"), reference=picture)
    return replace(request, mesh=shapes.lathe([0.004, 0.004], [-1, 1], rows=2)) if small else request


def _room(small: bool) -> TextureRequest:
    mesh, parts = rooms.room(doorway=True)
    return replace(_texture(small, "sdxl", steps=2), mesh=mesh, labels=parts)


def _projection(small: bool, picture: bytes) -> ProjectRequest:
    matrix = np.eye(4, dtype=np.float32)
    matrix[2, 3] = 3
    camera, texture = (
        SceneCamera("Above", matrix, True, 0.7, 0, 0, 1, "AUTO", 0.1, 10),
        _texture(small, "sdxl", steps=2),
    )
    return ProjectRequest(
        ProjectOptions("picture.png", fill=_PROMPT), texture, InputImage("picture.png", picture), camera
    )


def _repaint(request: TextureRequest) -> TextureRequest:
    """Of the upper half."""
    mesh = request.mesh
    upper = (mesh.positions[mesh.triangles][..., 2:] > 0).astype(np.float32)
    return replace(
        request,
        present=_vertex_colours(mesh),
        region=SurfaceAttribute(upper, mesh.uvs, np.full_like(mesh.textures, -1)),
    )


def _vertex_colours(mesh: Mesh) -> SurfaceAttribute:
    return SurfaceAttribute(np.abs(mesh.normals), mesh.uvs, np.full_like(mesh.textures, -1))


def _picture_file() -> bytes:
    picture, file = Image.new("RGBA", (512, 512)), io.BytesIO()
    ImageDraw.Draw(picture).ellipse((60, 60, 450, 450), "firebrick")
    picture.save(file, "PNG")
    return file.getvalue()


def _bake(small: bool, splats: Splats | None = None, cutout: ImageData | None = None) -> BakeRequest:
    """Onto a ball. Without splats the detail has no colours, and the starter paints what the picture does not show."""
    mesh = shapes.ball()
    angles = 2 * np.pi * mesh.uvs[..., 0]
    tangents = np.stack([-np.sin(angles), np.cos(angles), np.zeros_like(angles), np.ones_like(angles)], 2)
    detail = TriMesh(mesh.positions, mesh.triangles, np.abs(mesh.positions) if splats else None)
    options = MeshOptions(_PROMPT, seed=1, painter="starter", size=64 if small else 1024)
    return BakeRequest(mesh, tangents, detail, recipes.new(options, []), cutout, splats)


def _fit(small: bool) -> SplatRequest:
    mesh = shapes.moved(shapes.ball(), 0, 0, 1)
    options = SplatOptions(source=("ball",), seed=1)
    if small:
        options = replace(options, count=300, iterations=6)
    return SplatRequest(options, TexturedMesh(mesh, [], _vertex_colours(mesh)))


def _splats(small: bool) -> Splats:
    """Round ones, that cover the unit ball."""
    count = 300 if small else 50_000
    means = np.random.default_rng(0).normal(size=(count, 3)).astype(np.float32)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return Splats(
        means,
        np.full((count, 3), 2.5 / count**0.5, np.float32),
        np.tile(np.array([1, 0, 0, 0], np.float32), (count, 1)),
        np.full(count, 0.9, np.float32),
        harmonics.of_colours(np.abs(means))[:, None],
    )
