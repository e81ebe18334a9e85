"""Jobs and their results as plain values: arrays and settings, with no reference to Blender's data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.errors import Code, GessoError

SMALLEST_PACKING = 512  # pixels of a picture that holds four close-ups. In a smaller one they would miss slivers
MAX_TRIANGLES = 5_000_000
MAX_TEXELS = 8 * 8192**2  # over all the textures of one job
MAX_PIXELS = 120_000_000  # of a picture that the user gives
THUMBNAIL_SIZE = 128
PICTURE_SUFFIXES = ".png .jpg .jpeg .webp .tif .tiff .bmp .tga .gif .avif .exr .hdr .dpx .cin".split()  # noqa: SIM905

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
class SceneCamera:
    """A camera in the space of a `Mesh`. As in Blender, it looks along its own -Z, and +Y is up."""

    name: str  # for messages
    matrix: Floats  # (4, 4), without scale
    perspective: bool
    span: float  # the sensor's size over the lens, or the orthographic scale
    shift_x: float  # in spans
    shift_y: float
    aspect: float  # the frame's width over its height
    sensor_fit: str  # which side the span measures: HORIZONTAL, VERTICAL, AUTO for the longer, or a viewport's INSIDE
    clip_start: float
    clip_end: float

    @property
    def sides(self) -> tuple[float, float]:
        """The frame's width and height. In perspective, at a distance of 1."""
        is_horizontal = self.sensor_fit == "HORIZONTAL" or (self.sensor_fit != "VERTICAL" and self.aspect >= 1)
        return (self.span, self.span / self.aspect) if is_horizontal else (self.span * self.aspect, self.span)

    def for_picture(self, aspect: float, scale: float) -> "SceneCamera":
        """With the picture for its frame. That spans the sensor, or with INSIDE fits in the present frame."""
        span = self.span
        if self.sensor_fit == "INSIDE":
            span = min(self.sides[0], self.sides[1] * aspect) / min(aspect, 1)
        x, y = (shift * self.span / (span * scale) for shift in (self.shift_x, self.shift_y))
        return replace(self, span=span * scale, aspect=aspect, shift_x=x, shift_y=y)


@dataclass(frozen=True)
class ImageData:
    pixels: NDArray[Any]  # (height, width, channels), uint8 or float32, row 0 at v = 0
    srgb: bool  # else linear, or data


@dataclass(frozen=True)
class SurfaceAttribute:
    """Linear values on a mesh: those of each triangle's corners, times its picture if it has one."""

    corners: Floats  # (triangles, 3, channels)
    uvs: Floats  # (triangles, 3, 2)
    pictures: Ints  # (triangles,), into the request's pictures, or -1


COLOUR = "colour"  # the other maps are "roughness", "metallic", "normal" and "occlusion"
ALPHA = "alpha"  # of a generated mesh that can be seen through
REGION = "region"  # of a draft that repaints: where it does, so that finishing it needs no selection
BENEATH = "beneath"  # of a repaint into a new texture: the colours without it, for fading it
HEIGHT = "height"  # of a tileable material. No shader takes it, since the normal map already shows it
EMISSION = "emission color"  # as the shader's input is named

Texture = bytes | Floats  # an 8-bit PNG file; or after a repaint of a float picture, pixels like that one's


@dataclass(frozen=True)
class TriMesh:
    """Triangles in metres, with Z up and the origin at the middle of the base."""

    positions: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3), anticlockwise from outside
    colours: Floats | None = None  # (vertices, 3), sRGB


@dataclass(frozen=True)
class MaterialPoints:
    """A PBR material, as values at points all over a surface."""

    positions: Floats  # (points, 3)
    values: Bytes  # (points, 6): base colour in sRGB, metallic, roughness and alpha

    def scale_translate(self, scale: Any, shift: Any) -> "MaterialPoints":
        return MaterialPoints((self.positions * scale + shift).astype(np.float32), self.values)


@dataclass(frozen=True)
class InputImage:
    """A picture that the user gave."""

    name: str
    content: bytes | ImageData  # a file, or pixels as Blender decodes them
