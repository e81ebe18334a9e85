"""The town job: a model draws a ground plan, which becomes buildings, ground and trees.

Places are in metres from the town's origin, with X east and Y north.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gesso_backend.core.data import Floats, InputImage, Ints
from gesso_backend.core.job_kinds import MESH_FORMATS, JobKind
from gesso_backend.core.options import MAX_SEED, Names, Numbers, Options, Refers, option
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import STYLES

MIN_SIDE, MAX_SIDE = 16, 4096  # metres, of what one job makes
MAX_TOWN_SIDE = 16384  # with all its extensions
STOREY, BAY = 3.0, 3.0  # metres: the height and the width of the part of a facade that has one window, in its middle
WALL, ROOF, FLAT_ROOF, FACADE = range(4)  # a building's material slots. Only the last has windows
_STYLE_HELP = (
    "Large blocks and towers on a grid, as in California",
    "Rows of narrow houses on a grid, as in San Francisco",
    "Detached houses with gardens, as in California",
    "Closed blocks, lanes and canals, as in Holland",
    "Small houses among fields and ditches, as in Holland",
    "Sheds and yards",
    "Tall, narrow buildings, as in central Tokyo",
    "Small houses close together, as in outer Tokyo",
)
SIDES = {"north": "Towards +Y", "east": "Towards +X", "south": "Towards -Y", "west": "Towards -X"}


@dataclass(frozen=True)
class TownOptions(Options):
    kind = "town"

    size: tuple[int, ...] = option(
        "Size",
        tuple,
        (256, 256),
        "In metres: the width and the depth, such as 512x256, or one number for both",
        Numbers,
        limits=(MIN_SIDE, MAX_SIDE),
        counts=(1, 2),
    )
    style: str = option("Style", str, "old town", "The kind of place", menu=dict(zip(STYLES, _STYLE_HELP, strict=True)))
    density: float = option(
        "Density", float, 1.0, "How much is built over, where 1 is usual for the style", limits=(0.25, 1.75)
    )
    grid: float | None = option(
        "Grid",
        float,
        None,
        "The share of the streets that run straight along X or Y. Without it, as in the style",
        limits=(0, 1),
    )
    plan: str = option(
        "Picture",
        str,
        "",
        "A plan to follow: black is road, blue water, green grass and red keep-out",
        refers=Refers.PICTURE,
    )
    source: tuple[str, ...] = option(
        "Source", tuple, (), "Curves to follow, and a town to change", Names, most=4096, refers=Refers.INPUT
    )
    road_width: float = option("Road width", float, 8.0, "In metres, along a curve that has no bevel", limits=(3, 100))
    side: str = option("Side", str, "east", "On which a town is extended", menu=SIDES)
    area: tuple[int, ...] = option(
        "Area",
        tuple,
        (),
        "Of a town, to redo: west, south, east and north, in metres from its origin",
        Numbers,
        limits=(-MAX_TOWN_SIDE, MAX_TOWN_SIDE),
        counts=(0, 4),
    )
    trees: float = option("Trees", float, 1.0, "How many, where 1 is usual for the style", limits=(0, 4))
    tree_collection: str = option("Tree collection", str, "", "Your own trees, to place copies of", refers=Refers.DATA)
    details: bool = option("Details", bool, True, "Give the buildings windows, and colours that suit the style")
    repair: bool = option("Repair", bool, True, "Join streets that the model left apart, and clear away specks")
    model: str = option("Model", str, "auto", "The town model; auto is the bundled one")
    seed: int | None = option("Seed", int, None, "The same seed makes the same town", limits=(0, MAX_SEED))

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "size", (self.size[0], self.size[-1]))

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """A batch of other kinds means pixels by its size, and something else by its style."""
        defaults = catalogue.with_model_for(defaults, ModelTask.PLAN_GENERATOR)
        if str(defaults.get("kind")).casefold() == cls.kind:
            return defaults
        is_own = {"size": False, "style": str(defaults.get("style")).casefold() in STYLES}
        return {name: value for name, value in defaults.items() if is_own.get(name, True)}

    def models(self, installed: bool) -> list[str]:
        return [self.chosen_model().name if installed else self.model]

    def chosen_model(self) -> Model:
        name = "starter-town" if self.model in (catalogue.AUTO, "starter") else self.model
        return catalogue.candidates(ModelTask.PLAN_GENERATOR, name)[0]


@dataclass(frozen=True)
class DrawnCurves:
    """The artist's curves, in straight segments."""

    segments: Floats  # (segments, 2 ends, x and y)
    widths: Floats  # (segments,)
    marks: Ints  # (segments,), indices into MARKS


MARKS = ("road", "water", "keep out")


@dataclass(frozen=True)
class TownRequest:
    options: TownOptions
    area: TownArea  # to make
    curves: DrawnCurves | None = None
    picture: InputImage | None = None
    existing: TownPlan | None = None  # in and around the area
    standing: Floats | None = None  # (triangles, 3, x and y), of its buildings that reach into the area and stay


@dataclass(frozen=True)
class TownMeshes:
    """Several meshes, one after another. Each one's corners count its own vertices."""

    counts: Ints  # (meshes, 3): its vertices, faces and corners
    positions: Floats  # (vertices, 3)
    sizes: Ints  # (faces,), its corners
    slots: Ints  # (faces,)
    corners: Ints  # (corners,)
    uvs: Floats  # (corners, 2), in metres


@dataclass(frozen=True)
class TownResult:
    plan: TownPlan  # of the area that was made
    ground: dict[str, TownMeshes]  # one mesh for each class that is there
    buildings: TownMeshes
    trees: Floats  # (trees, 5): x, y, z, the turn in radians, and the scale
    recipe: dict[str, Any]
    notes: list[str]


KIND = JobKind(
    TownOptions,
    "generate a town, or extend or redo part of one",
    {TownRequest: "run"},
    (TownResult,),
    product="a town",
    formats=(*MESH_FORMATS, ".npz"),
    has_maps=False,
)
