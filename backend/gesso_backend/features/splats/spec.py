"""The splats job. Unless it converts a mesh, the mesh job's requests come before its own."""

from dataclasses import dataclass, field
from typing import Any

from gesso_backend.core.data import ImageData, Mesh, SurfaceAttribute
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import option
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.core.splats.files import FORMATS
from gesso_backend.features.mesh.spec import GenerationOptions

FITTED = 50_000


@dataclass(frozen=True)
class SplatOptions(GenerationOptions):
    kind = "splats"

    count: int | None = option(
        "Splats", int, None, f"The most that there may be. A fit makes {FITTED:,} without it", limits=(100, 2_000_000)
    )
    iterations: int = option(
        "Iterations", int, 200, "Steps of fitting splats to a mesh. With none, they lie on it", limits=(0, 10_000)
    )
    light: float | None = option(
        "Light", float, None, "Shading to bake into a fit, since splats take no light from the scene", limits=(0, 1)
    )

    @property
    def wants_splats(self) -> bool:
        return True


@dataclass(frozen=True)
class TexturedMesh:
    """A mesh and its look. It stands on the origin."""

    mesh: Mesh
    pictures: list[ImageData | bytes]  # a file is in sRGB
    colour: SurfaceAttribute
    alpha: SurfaceAttribute | None = None  # one channel, which cuts the surface out where it is below a half


@dataclass(frozen=True)
class SplatRequest:
    """Splats are fitted to a mesh. Those that a model made are only thinned."""

    options: SplatOptions
    subject: TexturedMesh | Splats
    made_by: dict[str, Any] = field(default_factory=dict)  # the subject's recipe, if it was generated


@dataclass(frozen=True)
class SplatResult:
    splats: Splats
    recipe: dict[str, Any]
    thumbnail: bytes  # see `TextureResult`


KIND = JobKind(
    SplatOptions,
    "make Gaussian splats from a prompt, pictures or a file",
    {SplatRequest: "run"},
    (SplatResult,),
    product="splats",
    formats=(*FORMATS, ".blend"),
    has_maps=False,
    picture_input="image",
    aliases=("splat",),
)
