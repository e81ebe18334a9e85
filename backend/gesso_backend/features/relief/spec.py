"""The relief job: a picture becomes a textured mesh, by its estimated depth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gesso_backend.core.data import Floats, InputImage, Ints, SceneCamera
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, MAX_SIZE, Names, Options, Refers, option
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model

MAX_RESOLUTION_LEVEL = 9
FORMS = {
    "scene": "What the photograph shows, in metres, with a camera that matches it",
    "plaque": "A closed bas-relief of a given width and depth",
}
SHADINGS = {
    "auto": "Emission for a scene, and diffuse for a plaque",
    "emission": "It shows the picture's own light, whatever lights the scene has",
    "diffuse": "The picture is the base colour, and the scene's lights fall on it",
}


@dataclass(frozen=True)
class ReliefOptions(Options):
    kind = "relief"

    image: tuple[str, ...] = option("Picture", tuple, (), "A photograph or a render", Names, refers=Refers.PICTURE)
    # The function and the command call it `kind`. In recipes and batches that word names the kind of job.
    form: str = option("Kind", str, "scene", "What to make of the picture", menu=FORMS, flag="--kind")
    model: str = option("Model", str, "auto", "The depth estimator; auto is the best installed one")
    triangles: int = option("Triangles", int, 100_000, "The most that it may have", limits=(500, 2_000_000))
    size: int = option("Size", int, 4096, "A larger picture is scaled down to this many pixels", limits=(64, MAX_SIZE))
    shading: str = option("Shading", str, "auto", "How the material shows the picture", menu=SHADINGS)
    fov: float | None = option(
        "Field of view", float, None, "Horizontal, in degrees. Without it, it is estimated", limits=(1, 170)
    )
    resolution_level: int = option(
        "Resolution level",
        int,
        MAX_RESOLUTION_LEVEL,
        "How finely the model looks. Lower is quicker, and takes less memory",
        limits=(0, MAX_RESOLUTION_LEVEL),
    )
    edge_threshold: float = option(
        "Edge threshold", float, 0.04, "A scene is cut where the depth jumps by this share", limits=(0.005, 10)
    )
    upright: bool = option("Upright", bool, True, "Turn a scene so that its ground is level, and stand it on that")
    width: float = option("Width", float, 0.3, "Of a plaque, in metres", limits=(0.001, 1000))
    depth: float = option("Depth", float, 0.03, "Of a plaque, from back to front, in metres", limits=(0.0001, 1000))
    backing: float = option("Backing", float, 0.25, "The share of a plaque's depth that is solid", limits=(0.01, 0.95))
    compression: float = option(
        "Compression", float, 0.5, "How much a plaque flattens large steps, in favour of detail", limits=(0, 1)
    )
    seed: int | None = option("Seed", int, None, "It is only recorded, since nothing is random", limits=(0, MAX_SEED))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.image:
            raise GessoError(Code.OPTION, "There is no picture.", "Choose a photograph to make the relief from.")

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """The kind column may name the form."""
        defaults = catalogue.with_model_for(defaults, ModelTask.DEPTH_ESTIMATOR)
        named = str({**defaults, **given}.get("kind")).casefold()
        return defaults | ({"form": named} if named in FORMS else {})

    def models(self, installed: bool) -> list[str]:
        return [self.candidates()[0].name if installed else self.model]

    def candidates(self) -> list[Model]:
        """The installed depth estimators that it allows, the best first."""
        if not (found := catalogue.candidates(ModelTask.DEPTH_ESTIMATOR, self.model)):
            best = next(iter(catalogue.able_to(ModelTask.DEPTH_ESTIMATOR).values()))
            remedy = f"Download {best.label} in Gesso's preferences, or with `gesso models get {best.name}`."
            raise GessoError(Code.MODEL, "A relief needs a depth estimator, and none is installed.", remedy)
        return found

    @property
    def emits(self) -> bool:
        return self.form == "scene" if self.shading == "auto" else self.shading == "emission"


@dataclass(frozen=True)
class ReliefRequest:
    options: ReliefOptions
    picture: InputImage


@dataclass(frozen=True)
class ReliefMesh:
    """In metres, with Z up. It faces -Y."""

    positions: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3), anticlockwise from the front
    uvs: Floats  # (vertices, 2), in the picture, with the origin at the bottom left
    camera: SceneCamera | None = None  # that took the picture


@dataclass(frozen=True)
class ReliefResult:
    mesh: ReliefMesh
    texture: bytes  # PNG, sRGB
    recipe: dict[str, Any]
    notes: list[str]
    thumbnail: bytes  # see `TextureResult`


KIND = JobKind(
    ReliefOptions,
    "turn a picture into a scene in metres, or into a bas-relief",
    {ReliefRequest: "run"},
    (ReliefResult,),
    product="a mesh",
    picture_input="image",
    aliases=tuple(FORMS),
)
