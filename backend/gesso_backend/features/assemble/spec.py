"""The assemble job: a model proposes furniture as a shape program, or the artist's mesh is parsed into one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gesso_backend.core.assemblies.programs import KINDS, MAX_COUNT, MAX_PARTS
from gesso_backend.core.assemblies.sliders import THICKNESS_RANGE
from gesso_backend.core.data import Floats, Ints
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, Names, Options, Refers, WeightedNames, option
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model

SIDES = ("width", "depth", "height")
SIDE_LIMITS = (0.01, 100)  # metres
MAX_TRIANGLES = 500_000  # of a source
EVERY_PART = "all"

_KIND_HELP = (
    "An upholstered seat for one",
    "A bed, with its head at +Y",
    "A long seat, with or without a back",
    "A cupboard, a wardrobe or a chest of drawers",
    "A chair for a table",
    "A lamp for a table or the floor",
    "A bookcase, or low shelves",
    "An upholstered seat for several",
    "A seat without a back",
    "A table or a desk",
)


def _side(label: str, axis: str) -> Any:
    help = f"In metres, along {axis}. Without it, as is usual for the kind, or as the source has it"
    return option(label, float, None, help, limits=SIDE_LIMITS)


@dataclass(frozen=True)
class AssembleOptions(Options):
    kind = "assemble"

    furniture: str = option(
        "Furniture",
        str,
        "auto",
        "The kind to make, or that the source is",
        menu={"auto": "What the source seems to be. Without one, a chair"} | dict(zip(KINDS, _KIND_HELP, strict=True)),
    )
    source: tuple[str, ...] = option(
        "Source", tuple, (), "Your meshes, or a shape to change", Names, most=MAX_PARTS + 1, refers=Refers.INPUT
    )
    width: float | None = _side("Width", "X")
    depth: float | None = _side("Depth", "Y")
    height: float | None = _side("Height", "Z")
    thickness: float = option(
        "Thickness", float, 1.0, "Multiplies that of legs, rails and boards", limits=THICKNESS_RANGE
    )
    counts: tuple[tuple[str, float], ...] = option(
        "Counts", tuple, (), "How many parts a row has, such as shelf:5", WeightedNames, limits=(0, MAX_COUNT)
    )
    reroll: str = option(
        "Re-roll",
        str,
        "",
        f'Parts of the source to make anew, such as "back, leg", or "{EVERY_PART}" that are not locked',
    )
    complete: bool = option("Complete", bool, False, "Add the parts that the source lacks")
    takes: int | None = option("Takes", int, None, "Make this many candidates, to choose one from", limits=(1, 8))
    model: str = option("Model", str, "auto", "The part model; auto is the bundled one")
    seed: int | None = option("Seed", int, None, "The same seed makes the same shape", limits=(0, MAX_SEED))

    @property
    def size(self) -> tuple[float | None, ...]:
        return self.width, self.depth, self.height

    @property
    def needs_model(self) -> bool:
        return not self.source or self.complete or bool(self.reroll)

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        return catalogue.with_model_for(defaults, ModelTask.PART_GENERATOR)

    def models(self, installed: bool) -> list[str]:
        return [self.chosen_model().name if installed else self.model] if self.needs_model else []

    def chosen_model(self) -> Model:
        name = "starter-parts" if self.model in (catalogue.AUTO, "starter") else self.model
        return catalogue.candidates(ModelTask.PART_GENERATOR, name)[0]


@dataclass(frozen=True)
class LooseParts:
    """The artist's meshes as one. It stands on Z = 0, unless it lacks its legs, around the origin."""

    name: str
    positions: Floats  # (vertices, 3), in metres
    triangles: Ints  # (triangles, 3)
    objects: Ints  # (triangles,), which of the meshes each is of


@dataclass(frozen=True)
class AssembleRequest:
    options: AssembleOptions
    mesh: LooseParts | None = None
    program: str = ""  # as JSON, of a shape that is to change
    deleted: list[str] = field(default_factory=list)  # its lines whose objects are gone
    locked: list[str] = field(default_factory=list)
    palette: int | None = None  # the seed of its colours


@dataclass(frozen=True)
class AssembledShape:
    program: str  # as JSON
    kept: list[str]  # its lines that are the source's
    size: list[float]  # for its sliders, as are the options' thickness and counts
    palette: int
    recipe: dict[str, Any]
    thumbnail: bytes  # see `TextureResult`


@dataclass(frozen=True)
class AssembleResult:
    shapes: list[AssembledShape]
    notes: list[str]
    parsed: str = ""  # the mesh's own program
    parts: Ints | None = None  # (triangles,), each one's part in that


KIND = JobKind(
    AssembleOptions,
    "make furniture of editable parts, or make your own mesh editable",
    {AssembleRequest: "run"},
    (AssembleResult,),
    product="furniture",
    has_maps=False,
)
