"""The requests of a mesh job: one sculpts, Blender reduces and unwraps the result, and another dresses that."""

from dataclasses import dataclass, field
from typing import Any

from gesso_backend.core.mesh_options import MeshOptions
from gesso_backend.core.options import TextureOptions
from gesso_backend.core.requests import Floats, Ints, Mesh, Picture
from gesso_backend.core.splats.cloud import Splats

MAX_PIXELS = 120_000_000  # of a picture that the user gives


@dataclass(frozen=True)
class Solid:
    """Triangles in metres, with Z up and the origin at the middle of the base."""

    positions: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3), anticlockwise from outside
    colours: Floats | None = None  # (vertices, 3), sRGB


@dataclass(frozen=True)
class Shown:
    """A picture that the user gave."""

    name: str
    content: bytes | Picture  # a file, or pixels as Blender decodes them


@dataclass(frozen=True)
class PictureRequest:
    """For a picture of an object on a plain background."""

    options: TextureOptions


@dataclass(frozen=True)
class PictureResult:
    file: bytes  # PNG
    recipe: dict[str, Any]


@dataclass(frozen=True)
class SculptRequest:
    options: MeshOptions
    pictures: list[Shown] = field(default_factory=list)
    blend: Shown | None = None
    blockout: Solid | None = None
    splats_suffice: bool = False  # so a model that makes splats need make no mesh


@dataclass(frozen=True)
class FuseRequest:
    """Makes the one solid of a `SculptResult` from splats."""

    options: MeshOptions
    splats: Splats


@dataclass(frozen=True)
class SculptResult:
    solids: list[Solid]  # closed and in full detail, one for each take, unless splats sufficed
    recipes: list[dict[str, Any]]
    notes: list[str]
    cutout: Picture | None  # RGBA: the first picture's object, unless that is a sketch
    splats: list[Splats] = field(default_factory=list)  # likewise, if the model makes any. They lie as the solids do
    origin: list[float] | None = None  # of a fused solid, among the splats that it was made from


@dataclass(frozen=True)
class DressRequest:
    """Its result is a `TextureResult` with one sheet, of a colour and a normal map."""

    mesh: Mesh
    tangents: Floats  # (triangles, 3 corners, 4): Blender's tangent, and the sign of the bitangent
    detail: Solid
    recipe: dict[str, Any]
    cutout: Picture | None = None
    splats: Splats | None = None  # whose colours it takes
