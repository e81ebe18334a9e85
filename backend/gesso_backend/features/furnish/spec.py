"""The furnish job: a model proposes one piece of furniture after another, and bad placements are refused.

Places are in metres, with the floor at a height of zero. Boxes are as in `core.rooms.boxes`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gesso_backend.core.data import Floats
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, Names, Options, Refers, option
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.core.rooms.floor_plans import DOOR, ROOM_TYPES, WINDOW, NamedBoxes
from gesso_backend.core.rooms.furniture import CLASSES
from gesso_backend.features.assemble.spec import AssembleOptions

MAX_SIDE = 30  # metres, of a floor
MAX_PIECES = 256  # that stand in a room already
MAX_TRIANGLES = 200_000  # of the floor, and of the walls round it
NOTHING, ANYTHING = "none", "any"  # to add
_ROOM_HELP = (
    "A toilet, a sink, and a bath if there is space",
    "A bed, a desk and storage",
    "Counters, a stove, a sink and a fridge",
    "A sofa, armchairs, tables and a television",
)
_ADDITIONS = {NOTHING: "Furnish the room anew", ANYTHING: "What the room most lacks"} | dict.fromkeys(CLASSES, "")


def _objects(label: str, help: str, refers: Refers = Refers.DATA) -> Any:
    return option(label, tuple, (), help, Names, most=4096, refers=refers)


@dataclass(frozen=True)
class FurnishOptions(Options):
    kind = "furnish"

    room: str = option("Room", str, "bedroom", "The type of room", menu=dict(zip(ROOM_TYPES, _ROOM_HELP, strict=True)))
    source: tuple[str, ...] = _objects("Floor", "The floor, or the whole room", Refers.INPUT)
    assets: str = option(
        "Assets", str, "", "A collection of your own furniture, to place copies of", refers=Refers.DATA
    )
    keep: tuple[str, ...] = _objects("Keep", "The name of a piece that stays where it is")
    add: str = option("Add", str, NOTHING, "Keep every piece, and add one more of this class", menu=_ADDITIONS)
    doors: tuple[str, ...] = _objects("Doors", "The name of an object that marks a door")
    windows: tuple[str, ...] = _objects("Windows", "The name of an object that marks a window")
    fullness: float = option("Fullness", float, 0.5, "From only the essentials to as much as fits", limits=(0, 1))
    parts: bool = option("Parts", bool, True, "Make furniture of editable parts where Gesso can, and not boxes")
    width: float = option(
        "Width", float, 4.0, "In metres, of the floor that is made if none is given", limits=(1, MAX_SIDE)
    )
    depth: float = option(
        "Depth", float, 5.0, "In metres, of the floor that is made if none is given", limits=(1, MAX_SIDE)
    )
    model: str = option("Model", str, "auto", "The room model; auto is the bundled one")
    seed: int | None = option("Seed", int, None, "The same seed makes the same layout", limits=(0, MAX_SEED))
    takes: int | None = option("Takes", int, None, "Make this many layouts, to choose from", limits=(1, 16))

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        return catalogue.with_model_for(defaults, ModelTask.FURNITURE_PLACER)

    def models(self, installed: bool) -> list[str]:
        of_parts = AssembleOptions().models(installed) if self.parts else []
        return [self.chosen_model().name if installed else self.model, *of_parts]

    def chosen_model(self) -> Model:
        name = "starter-room" if self.model in (catalogue.AUTO, "starter") else self.model
        return catalogue.candidates(ModelTask.FURNITURE_PLACER, name)[0]


@dataclass(frozen=True)
class SentBoxes:
    """`NamedBoxes`, in the precision that a message has."""

    classes: list[str] = field(default_factory=list)
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 7), np.float32))

    @classmethod
    def of(cls, classes: Sequence[str], boxes: ArrayLike) -> "SentBoxes":
        return cls(list(classes), np.array(boxes, np.float32).reshape(-1, 7))

    def received(self) -> NamedBoxes:
        return NamedBoxes(list(self.classes), self.boxes.astype(float))


@dataclass(frozen=True)
class RoomGeometry:
    floor: Floats  # (triangles, 3, 2)
    walls: Floats  # (triangles, 3, 3): all that stands on and round the floor, other than pieces and openings
    openings: SentBoxes  # that objects mark
    pieces: SentBoxes = field(default_factory=SentBoxes)  # that stay


def plain_room(width: float, depth: float) -> RoomGeometry:
    """A rectangle round the origin, with a door in its front wall and a window in its back wall."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32) * np.array([width, depth], np.float32) / 2
    door = min(0.6 - width / 2, 0), -depth / 2, 0, 0.8, 0, 2.1, 0
    window = 0, depth / 2, 1, min(width / 3, 2), 0, 1.1, 0
    openings = SentBoxes.of([DOOR, WINDOW], [door, window])
    return RoomGeometry(corners[[(0, 1, 2), (0, 2, 3)],], np.zeros((0, 3, 3), np.float32), openings)


@dataclass(frozen=True)
class FurnishRequest:
    options: FurnishOptions
    geometry: RoomGeometry
    assets: SentBoxes = field(default_factory=SentBoxes)  # of which only the classes and the sizes matter


@dataclass(frozen=True)
class RoomLayout:
    pieces: SentBoxes  # the new ones. One of a class that has assets has exactly the size of one of those
    programs: list[str]  # for each of those: its shape program as JSON, or nothing
    recipe: dict[str, Any]
    thumbnail: bytes  # see `TextureResult`


@dataclass(frozen=True)
class FurnishResult:
    layouts: list[RoomLayout]
    openings: SentBoxes
    notes: list[str]


KIND = JobKind(
    FurnishOptions,
    "place furniture on a floor",
    {FurnishRequest: "run"},
    (FurnishResult,),
    product="a furnished room",
    has_maps=False,
)
