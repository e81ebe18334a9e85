"""Jobs and their results as plain values: arrays and settings, with no reference to Blender's data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import TextureOptions

MAX_TRIANGLES = 5_000_000
MAX_TEXELS = 8 * 8192**2  # over all the textures of one job
RECIPE_FORMAT = 1

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]


def check_job_size(triangles: int, textures: int = 0, size: int = 0) -> None:
    if triangles > MAX_TRIANGLES:
        cause = f"The meshes have {triangles:,} triangles, and the limit is {MAX_TRIANGLES:,}."
        raise GessoError(Code.INPUT, cause, "Lower their subdivision, or paint fewer at once.")
    if textures * size**2 > MAX_TEXELS:
        cause = f"The job needs {textures} textures of {size} pixels, and the limit is {MAX_TEXELS // size**2}."
        raise GessoError(Code.INPUT, cause, "Choose a smaller size, or paint fewer materials at once.")


@dataclass(frozen=True)
class Mesh:
    """Triangles along the world's axes: Z up, front towards -Y."""

    positions: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3), into positions
    normals: Floats  # (triangles, 3 corners, 3), the shading normals
    uvs: Floats  # (triangles, 3 corners, 2), origin at the bottom left; they repeat outside 0..1
    textures: Ints  # (triangles,), the texture that each is painted into, counted from 0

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
        if self.triangles.min() < 0 or self.triangles.max() >= len(self.positions) or self.textures.min() < 0:
            raise GessoError(Code.INPUT, "The mesh's indices are out of range.")
        if not all(np.isfinite(array).all() for array in (self.positions, self.normals, self.uvs)):
            raise GessoError(Code.INPUT, "The mesh has coordinates that are NaN or infinite.")

    @property
    def texture_count(self) -> int:
        return int(self.textures.max()) + 1


@dataclass(frozen=True)
class TextureRequest:
    mesh: Mesh
    options: TextureOptions
    previews: bool = False

    def __post_init__(self) -> None:
        check_job_size(len(self.mesh.triangles), self.mesh.texture_count, self.options.size)


@dataclass(frozen=True)
class TextureResult:
    textures: list[bytes]  # 8-bit sRGB PNG files, in the order of `Mesh.textures`
    recipe: dict[str, Any]  # the format, the options as they were used, and the models
    notes: list[str]


@dataclass(frozen=True)
class DownloadRequest:
    model: str

    def __post_init__(self) -> None:
        if not isinstance(self.model, str):
            raise GessoError(Code.OPTION, f"A model's name must be text, not {self.model!r:.40}.")


@dataclass(frozen=True)
class ProbeRequest:
    """Asks for real tensor operations on the device."""


@dataclass(frozen=True)
class ProbeResult:
    device: Device
    details: dict[str, str]  # for the doctor's report


Request = TextureRequest | DownloadRequest | ProbeRequest
Outcome = TextureResult | ProbeResult | None
