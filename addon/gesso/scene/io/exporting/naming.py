"""Giving an asset's objects, materials and textures its name, so that two variants share none in an engine."""

import re
from collections.abc import Sequence

import bpy

from gesso.scene.io.exporting import paint

# Engines find colliders and levels of detail by these.
_ROLE = re.compile(
    r"(?P<before>U(?:CX|BX|SP|CP)_)?(?P<stem>.*?)(?P<after>(?(before)(?:_\d+)?|(?:_LOD\d+)?))", re.DOTALL
)


def role(name: str) -> re.Match[str]:
    """Its `stem`, with a collider's prefix `before` it, and that one's number or a level's suffix `after` it."""
    match = _ROLE.fullmatch(name)
    assert match  # since every group may be empty
    return match


def renamed(name: str, old_names: Sequence[str]) -> list[str]:
    """The only one gets the name itself, and each of several gets it in front of its own."""
    parts = [*map(role, old_names)]
    alone = len({part["stem"] for part in parts}) == 1
    stems = [name if alone else f"{name}_{part['stem'] or number}" for number, part in enumerate(parts, 1)]
    return [(part["before"] or "") + stem + part["after"] for part, stem in zip(parts, stems, strict=True)]


def rename_scene(name: str) -> None:
    objects = [obj for obj in bpy.context.scene.objects if obj.type in ("MESH", "POINTCLOUD") and not obj.library]
    for obj, new in zip(objects, renamed(name, [obj.name for obj in objects]), strict=True):
        obj.name = new
        if obj.data.users == 1 and not obj.data.library:
            obj.data.name = new
    shown = {slot.material for obj in bpy.data.objects for slot in obj.material_slots}
    painted = [material for material in paint.painted_materials() if material in shown and not material.library]
    for material, new in zip(painted, renamed(name, [material.name for material in painted]), strict=True):
        material.name = new
        for kind, node in paint.new_maps(material).items():
            paint.rename(node.image, f"{material.name}_{kind}")
