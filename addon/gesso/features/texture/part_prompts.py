"""Which faces take which prompt."""

import difflib
from collections.abc import Iterable, Mapping

import numpy as np
from bpy.types import Material, Object

from gesso.features.texture.texture_sets import TextureSet
from gesso.scene.geometry.evaluation import Triangles
from gesso.scene.history import material_takes
from gesso.scene.shading import materials
from gesso_backend.core.data import Ints
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.texture.spec import TextureOptions


def part_names(objects: Iterable[Object]) -> list[str]:
    """All that a prompt can be given to."""
    found = [name for obj in objects for each in materials.in_slots(obj) for name in _names(each, obj)]
    return list(dict.fromkeys(found))


def prompted_materials(objects: Iterable[Object], options: TextureOptions) -> set[Material]:
    """Those that a prompt names, and those that are the only one of an object that it names."""
    named, found = dict(options.prompts), set()
    for obj in objects if named else ():
        own = set(materials.in_slots(obj))
        for material in filter(None, own):
            *of_material, of_object = _names(material, obj)
            if named.keys() & of_material or (of_object in named and len(own) == 1):
                found.add(material)
    return found


def slot_names(obj: Object) -> list[str]:
    """What the artist would call the faces of each slot."""
    slots = materials.in_slots(obj)
    return [f"{obj.name} ({each.name})" if each and len(slots) > 1 else obj.name for each in slots]


def require_parts(objects: Iterable[Object], options: TextureOptions) -> None:
    known = part_names(objects) if options.prompts else []
    for name in (name for name, _ in options.prompts if name not in known):
        near = difflib.get_close_matches(name, known, n=1)
        cause = f'There is a prompt for "{name}", which is none of these objects or their materials.'
        raise GessoError(Code.OPTION, cause, f'Did you mean "{near[0]}"?' if near else "")


def assign_prompts(
    objects: Mapping[int, Object], surfaces: Mapping[int, Triangles], sets: list[TextureSet], options: TextureOptions
) -> tuple[list[str], Ints | None]:
    """The prompts in use, and each triangle's. A material's comes before its object's, and that before the main one."""
    if not (named := dict(options.prompts)):
        return [], None
    numbers: dict[str, int] = {}
    assigned, painted = [], {(uid, index) for each in sets for uid, own in each.slots.items() for index in own}
    for uid, obj in objects.items():
        slots = materials.in_slots(obj)
        table = np.zeros(len(slots), np.int32)
        for index in np.unique(surfaces[uid].slots).tolist():
            prompt = next((named[name] for name in _names(slots[index], obj) if name in named), options.prompt)
            if (uid, index) in painted and not (prompt.strip() or options.reference):
                cause = f'"{(slots[index] or obj).name}" has no prompt.'
                raise GessoError(Code.OPTION, cause, "Give it one, or fill in the main prompt.")
            table[index] = numbers.setdefault(prompt, len(numbers))
        assigned.append(table[surfaces[uid].slots])
    return list(numbers), np.concatenate(assigned)


def _names(material: Material | None, obj: Object) -> list[str]:
    """The most particular first."""
    return [material.name, material_takes.first_name(material), obj.name] if material else [obj.name]
