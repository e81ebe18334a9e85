"""The request that ends every job for splats."""

from dataclasses import dataclass, field
from typing import Any

from gesso_backend.core.mesh_options import SplatOptions
from gesso_backend.core.requests import Coat, Mesh, Picture
from gesso_backend.core.splats.cloud import Splats


@dataclass(frozen=True)
class Coated:
    """A mesh and its look. It stands on the origin."""

    mesh: Mesh
    pictures: list[Picture | bytes]  # a file is in sRGB
    colour: Coat
    alpha: Coat | None = None  # one channel, which cuts the surface out where it is below a half


@dataclass(frozen=True)
class SplatRequest:
    """Splats are fitted to a mesh. Those that a model made are only thinned."""

    options: SplatOptions
    subject: Coated | Splats
    made_by: dict[str, Any] = field(default_factory=dict)  # the subject's recipe, if it was generated


@dataclass(frozen=True)
class SplatResult:
    splats: Splats
    recipe: dict[str, Any]
    thumbnail: bytes  # see `TextureResult`
