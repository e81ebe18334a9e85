"""Jobs and their results as plain values: arrays and settings, with no reference to Blender's data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import TextureOptions

MAX_TRIANGLES = 5_000_000
MAX_TEXELS = 8 * 8192**2  # over all the textures of one job
RECIPE_FORMAT = 1
THUMBNAIL_SIZE = 128

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Bytes = NDArray[np.uint8]


def check_job_size(triangles: int, texels: int = 0) -> None:
    if triangles > MAX_TRIANGLES:
        cause = f"The meshes have {triangles:,} triangles, and the limit is {MAX_TRIANGLES:,}."
        raise GessoError(Code.INPUT, cause, "Lower their subdivision, or paint fewer at once.")
    if texels > MAX_TEXELS:
        cause = f"The job's textures have {texels // 2**20:,} megapixels, and the limit is {MAX_TEXELS // 2**20}."
        raise GessoError(Code.INPUT, cause, "Choose a smaller size, or paint fewer materials at once.")


@dataclass(frozen=True)
class Mesh:
    """Triangles along the world's axes: Z up, front towards -Y."""

    positions: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3), into positions
    normals: Floats  # (triangles, 3 corners, 3), the shading normals
    uvs: Floats  # (triangles, 3 corners, 2), origin at the bottom left; they repeat outside 0..1
    textures: Ints  # (triangles,), the texture that each is painted into, counted from 0; -1 for surroundings

    def __post_init__(self) -> None:
        count = len(self.triangles)
        layout = [
            (self.positions, np.float32, (len(self.positions), 3)),
            (self.triangles, np.int32, (count, 3)),
            (self.normals, np.float32, (count, 3, 3)),
            (self.uvs, np.float32, (count, 3, 2)),
            (self.textures, np.int32, (count,)),
        ]
        if not count or any(array.dtype != dtype or array.shape != shape for array, dtype, shape in layout):
            raise GessoError(Code.INPUT, "The mesh's arrays are empty or do not fit together.")
        if self.triangles.min() < 0 or self.triangles.max() >= len(self.positions) or self.textures.max() < 0:
            raise GessoError(Code.INPUT, "The mesh's indices are out of range.")
        if not all(np.isfinite(array).all() for array in (self.positions, self.normals, self.uvs)):
            raise GessoError(Code.INPUT, "The mesh has coordinates that are NaN or infinite.")

    @property
    def texture_count(self) -> int:
        return int(self.textures.max()) + 1


@dataclass(frozen=True)
class Pose:
    """Another shape of a `Mesh`."""

    positions: Floats
    normals: Floats


@dataclass(frozen=True)
class Picture:
    pixels: NDArray[Any]  # (height, width, channels), uint8 or float32, row 0 at v = 0
    srgb: bool  # else linear, or data


@dataclass(frozen=True)
class Coat:
    """Linear values on a mesh: those of each triangle's corners, times its picture if it has one."""

    corners: Floats  # (triangles, 3, channels)
    uvs: Floats  # (triangles, 3, 2)
    pictures: Ints  # (triangles,), into the request's pictures, or -1


@dataclass(frozen=True)
class Sheet:
    """One texture to make. Each tile of a UDIM image is a sheet."""

    size: int
    under: dict[str, int] = field(default_factory=dict)  # for a repaint in place: each map's present picture


@dataclass(frozen=True)
class TextureRequest:
    """The backend reads no file and no scene: what the options name arrives here as data."""

    mesh: Mesh
    options: TextureOptions
    previews: bool = False
    sheets: list[Sheet] = field(default_factory=list)  # by default, one of the options' size for each texture
    rest: Pose | None = None  # painted in instead, unless it hides more
    prompts: list[str] = field(default_factory=list)
    prompt_of: Ints | None = None  # (triangles,), into those; None for the options' one prompt
    reference: bytes | Picture = b""  # a picture file, or the pixels of one that only Blender reads
    pictures: list[Picture] = field(default_factory=list)
    present: Coat | None = None  # the colours to start from
    region: Coat | None = None  # one channel, from 0 (keep) to 1 (repaint)
    finishing: bool = False  # `present` is a draft, whose look must stay
    alpha: Coat | None = None  # one channel, of 8-bit pictures. Views pass through the holes that it cuts
    labels: Ints | None = None  # (triangles,), counted from 0, by which the result says what no view reached

    def __post_init__(self) -> None:
        if not self.sheets:
            check_job_size(0, self.mesh.texture_count * self.options.size**2)
            self.sheets.extend([Sheet(self.options.size)] * self.mesh.texture_count)
        check_job_size(len(self.mesh.triangles), sum(sheet.size**2 for sheet in self.sheets))


COLOUR = "colour"  # the other maps are "roughness", "metallic", "normal" and "occlusion"
REGION = "region"  # of a draft that repaints: where it does, so that finishing it needs no selection

Texture = bytes | Floats  # an 8-bit PNG file; or after a repaint of a float picture, pixels like that one's


@dataclass(frozen=True)
class TextureResult:
    sheets: list[dict[str, Texture]]  # each one's maps. The colour is sRGB, or in the space of the picture under it
    recipe: dict[str, Any]  # the format, the options as they were used, and the models
    notes: list[str]
    thumbnail: bytes = b""  # RGBA, sRGB, THUMBNAIL_SIZE squared, the bottom row first
    unseen: list[int] = field(default_factory=list)  # the request's labels that were to be painted, and are in no view


@dataclass(frozen=True)
class DownloadRequest:
    model: str

    def __post_init__(self) -> None:
        if not isinstance(self.model, str):
            raise GessoError(Code.OPTION, f"A model's name must be text, not {self.model!r:.40}.")


@dataclass(frozen=True)
class CountRequest:
    """Asks a backend on Ray how many workers it has."""


@dataclass(frozen=True)
class ProbeRequest:
    """Asks for real tensor operations on the device."""


@dataclass(frozen=True)
class ProbeResult:
    device: Device
    details: dict[str, str]  # for the doctor's report
