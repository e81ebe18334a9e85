"""The picture job: an object on a plain background, to generate a mesh from."""

from dataclasses import dataclass
from typing import Any

from gesso_backend.features.texture.spec import TextureOptions


@dataclass(frozen=True)
class PictureRequest:
    """For a picture of an object on a plain background."""

    options: TextureOptions


@dataclass(frozen=True)
class PictureResult:
    file: bytes  # PNG
    recipe: dict[str, Any]
