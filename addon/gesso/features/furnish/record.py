"""A furnished room in the scene: an empty that keeps the takes, with a child for each piece."""

from collections.abc import Iterable, Sequence
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from gesso.features.furnish.names import CLASS
from gesso.scene import targets
from gesso.scene.history import child_takes, object_takes
from gesso_backend.core.errors import Code, GessoError

_RECORD, _FORMAT = "gesso_room", 1


def add_root(room_type: str, place: Matrix, floors: Sequence[Object]) -> Object:
    root = bpy.data.objects.new(object_takes.free_name(room_type, ""), None)
    root.matrix_world, root.empty_display_size = place, 0.25 / bpy.context.scene.unit_settings.scale_length
    root[_RECORD] = {"format": _FORMAT, "floors": {str(index): obj for index, obj in enumerate(floors)}}
    targets.link(root)
    return root


def root_of(obj: Object) -> Object | None:
    """The empty of the room that the object is, or is furniture of."""
    return obj if _RECORD in obj else root_of(obj.parent) if obj.parent else None


def piece_of(obj: Object) -> Object | None:
    """The piece that the object is, or is a part of. One in a take that is not shown has no parent and no scene."""
    if not obj.parent:
        return obj if CLASS in obj and not obj.users_collection else None
    return obj if _RECORD in obj.parent and CLASS in obj else piece_of(obj.parent)


def shown_pieces(root: Object) -> list[Object]:
    return [obj for obj in targets.listed(child_takes.members(root)) if CLASS in obj]


def floors_of(root: Object) -> list[Object]:
    """Those that are still in a scene."""
    return [obj for obj in _record(root)["floors"].values() if obj and obj.users_scene]


def root_on(floors: Iterable[Object]) -> Object | None:
    """The empty of the furniture that those floors have."""
    roots = (obj for obj in targets.listed(bpy.context.scene.objects) if _RECORD in obj and not obj.library)
    return next((root for root in roots if set(floors_of(root)) == set(floors)), None)


def _record(root: Object) -> Any:
    if (record := root[_RECORD])["format"] > _FORMAT:
        raise GessoError(Code.INPUT, f'The room "{root.name}" was made by a later Gesso.', "Update it.")
    return record
