"""The rooms of `generated.npz` and `designed.npz`, as they are stored."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gesso_backend.core.rooms.boxes import BOTTOM, TURN, X, along
from gesso_backend.core.rooms.floor_plans import OPENINGS, FloorPlan, NamedBoxes

ON_THE_FLOOR = 0.1  # metres, up to which an underside counts as standing on it


@dataclass(frozen=True)
class FurnishedRoom:
    plan: FloorPlan
    pieces: NamedBoxes
    held_out: bool = False

    def standing(self) -> NamedBoxes:
        return self.pieces.where(self.pieces.boxes[:, BOTTOM] < ON_THE_FLOOR)

    def mirrored(self) -> "FurnishedRoom":
        def mirror(pieces: NamedBoxes) -> NamedBoxes:
            return NamedBoxes(pieces.classes, pieces.boxes * np.where(np.isin(range(7), (X, TURN)), -1, 1))

        plan = replace(self.plan, outline=self.plan.outline[::-1] * (-1, 1), openings=mirror(self.plan.openings))
        return replace(self, plan=plan, pieces=mirror(self.pieces))


def load_rooms(folder: Path, source: str) -> list[FurnishedRoom]:
    with np.load(folder / f"{source}.npz") as file:
        data = dict(file)
    sizes, lines = data["size"] / 1000, data["openings"] / 1000
    boxes = np.column_stack(
        [data["centre"] / 1000 - sizes * (0, 0, 0.5), sizes, np.radians(data["angle"], dtype=float)]
    )
    pieces = NamedBoxes(data["classes"][data["object_class"]].tolist(), boxes)
    kinds = [OPENINGS[kind] for kind in data["opening_kind"]]
    openings = NamedBoxes(kinds, along(lines[:, :2], lines[:, 2:4], lines[:, 4], lines[:, 5]))

    rooms = []
    for index, room_type in enumerate(data["types"][data["type"]].tolist()):
        corners, own_openings, own_pieces = (
            slice(*data[f"{name}_start"][index : index + 2]) for name in ("corner", "opening", "object")
        )
        plan = FloorPlan(room_type, data["corners"][corners] / 1000, NamedBoxes())
        plan = plan.with_openings(NamedBoxes(kinds[own_openings], openings.boxes[own_openings]))
        rooms.append(
            FurnishedRoom(plan, NamedBoxes(pieces.classes[own_pieces], boxes[own_pieces]), data["held_out"][index])
        )
    return rooms
