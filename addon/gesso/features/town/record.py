"""A town in the scene: an empty that keeps the ground plan and the recipes, with all its pieces as children."""

import json
import zlib
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.towns.areas import TownArea, TownPlan

CLASS = "gesso_class"  # on each piece: the name of a class, "tree", or for the empty "town"
_RECORD, _FORMAT = "gesso_town", 1


def root_of(obj: Object) -> Object | None:
    """The empty of the town that the object belongs to."""
    return obj if _RECORD in obj else root_of(obj.parent) if obj.parent and CLASS in obj else None


def pieces(root: Object) -> list[Object]:
    """Without what the artist has parented to it."""
    return [obj for obj in root.children_recursive if CLASS in obj]


def world_to_town(root_place: Matrix) -> Matrix:
    """Into metres from the town's origin."""
    return Matrix.Scale(bpy.context.scene.unit_settings.scale_length, 4) @ root_place.inverted_safe()


def area_of(root: Object) -> TownArea:
    return TownArea(*_record(root)["area"])


def plan_of(root: Object) -> TownPlan:
    area, record = area_of(root), _record(root)
    maps = (
        np.frombuffer(zlib.decompress(record[name]), np.uint8).reshape(area.shape) for name in ("classes", "heights")
    )
    return TownPlan(next(maps), next(maps), area)


def recipes_of(root: Object) -> list[dict[str, Any]]:
    """Of the jobs that made it, in their order."""
    return json.loads(_record(root)["recipes"])


def store(root: Object, part: TownPlan, recipe: dict[str, Any]) -> None:
    """Adds a job's part to what the empty keeps."""
    plan, recipes = part, [recipe]
    if _RECORD in root:
        plan, recipes = plan_of(root).over(area_of(root).joined(part.area)), [*recipes_of(root), recipe]
        plan.paste(part)
    root[CLASS] = "town"
    root[_RECORD] = {
        "format": _FORMAT,
        "area": plan.area.bounds,
        "classes": zlib.compress(plan.classes.tobytes()),
        "heights": zlib.compress(plan.heights.tobytes()),
        "recipes": json.dumps(recipes, ensure_ascii=False),
    }


def _record(root: Object) -> Any:
    if (record := root[_RECORD])["format"] > _FORMAT:
        raise GessoError(Code.INPUT, f'The town "{root.name}" was made by a later Gesso.', "Update it.")
    return record
