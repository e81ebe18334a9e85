"""Adding pieces of furniture to the scene: copies of the artist's own, shapes made of parts, or else stand-ins."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Material, Object
from mathutils import Euler, Matrix

from gesso.features.assemble.objects import add_parts
from gesso.features.furnish.floors import metres_a_unit
from gesso.features.furnish.names import CLASS
from gesso.features.furnish.sources import OwnAsset, family_of
from gesso.features.furnish.stand_ins import colour_of, stand_in
from gesso.scene.history import child_takes
from gesso.scene.shading import materials
from gesso_backend.core.assemblies import stored
from gesso_backend.core.rooms.boxes import SIZE, TURN, WIDTH, Boxes
from gesso_backend.features.furnish.spec import RoomLayout


class PieceBuilder:
    def __init__(self, root: Object, place: Matrix, assets: Sequence[OwnAsset]) -> None:
        """`place` is the floor's, in the world."""
        self._root, self._assets = root, assets
        self._to_root = root.matrix_world.inverted_safe() @ place
        self._materials: dict[str, Material] = {}

    def add(self, layout: RoomLayout) -> None:
        pieces, options = layout.pieces.received(), layout.recipe["options"]
        for name, box, program in zip(pieces.classes, pieces.boxes, layout.programs, strict=True):
            piece = self._add_empty(name, box)
            if own := [asset for asset in self._assets if asset.name == name]:
                _add_copy(min(own, key=lambda asset: np.abs(asset.box[SIZE] - box[SIZE]).sum()), piece)
            elif program:  # With one seed, all of a room's furniture has one wood and one fabric.
                add_parts(piece, stored.from_json(program), options["seed"])
            else:
                self._add_stand_in(piece, box, is_box=not options["parts"])

    def _add_empty(self, name: str, box: Boxes) -> Object:
        """In the middle of the box's underside."""
        piece, unit = bpy.data.objects.new(name, None), metres_a_unit()
        piece[CLASS], piece.empty_display_size = name, 0.15 / unit
        piece.matrix_basis = self._to_root @ Matrix.LocRotScale(box[:WIDTH] / unit, Euler((0, 0, box[TURN])), None)
        _attach(piece, self._root)
        return piece

    def _add_stand_in(self, piece: Object, box: Boxes, is_box: bool) -> None:
        if (name := piece[CLASS]) not in self._materials:
            self._materials[name] = materials.flat_material(name, colour_of(name), 0.5)
        obj = bpy.data.objects.new(f"{name} mesh", stand_in(name, box[SIZE] / metres_a_unit(), is_box))
        obj.data.materials.append(self._materials[name])
        _attach(obj, piece)


def _add_copy(asset: OwnAsset, piece: Object) -> None:
    """Linked duplicates, at their own size."""
    top, *descendants = child_takes.copied(family_of(asset.top))
    _attach(top, piece)
    for copy in descendants:
        inverse = copy.matrix_parent_inverse.copy()  # which setting a parent clears
        _attach(copy, copy.parent)
        copy.matrix_parent_inverse = inverse
    top.matrix_basis = Matrix.Translation(-asset.box[:WIDTH] / metres_a_unit()) @ asset.top.matrix_world
    top.hide_render = top.hide_viewport = False


def _attach(obj: Object, parent: Object) -> None:
    obj.asset_clear()
    obj[child_takes.MEMBER] = obj.name
    child_takes.adopt(parent, obj)
