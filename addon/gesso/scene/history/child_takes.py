"""Takes that each have child objects of their own. Those that are not shown have no scene and no parent.

So the holder's hierarchy is always just what shows, and can be duplicated, moved and exported like any other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import bpy
from bpy.types import ID, Collection, Object
from mathutils import Matrix

MEMBER = "gesso_member"  # on an object that belongs to the take, and not to the artist. Its value is the object's name
STATE = "gesso_state"  # on the holder: a text, which belongs to the take too
_CHILDREN = "children"
_HELD = "gesso_held"  # on a child that is not shown: its descendants, since Blender saves only what has a user


def members(holder: Object) -> list[Object]:
    """One that the artist has deleted keeps its parent, if another take shares it."""
    return [obj for obj in holder.children if MEMBER in obj and obj.users_collection]


def new_entry(children: Iterable[Object], state: str | None = None) -> dict[str, Any]:
    """A child that is shown now is shared with the take that shows it."""
    return {"meshes": {}, _CHILDREN: _numbered(children)} | ({} if state is None else {STATE: state})


def is_in(entry: Any) -> bool:
    return _CHILDREN in entry


def waiting(entries: Iterable[Any]) -> list[Object]:
    """The objects of those takes that are not shown."""
    children = [obj for entry in entries for obj in _children_in(entry)]
    return children + [obj for child in children for obj in child.get(_HELD, {}).values() if obj]


def adopt(holder: Object, child: Object) -> None:
    child.parent = holder
    _link([child], holder.users_collection)


def switch(holder: Object, entries: Mapping[str, Any], before: str, after: str) -> None:
    """Between the takes with those keys. If there is none `before`, the children that the holder has are removed."""
    wanted, present, families = _children_in(entries[after]), members(holder), _Families()
    for child in (leaving := [child for child in present if child not in wanted]):
        _put_away(families.of(child))
    entries[after][_CHILDREN] = {}
    if before in entries:
        entries[before].update(new_entry(present, holder.get(STATE)))
    else:
        bpy.data.batch_remove([mesh for mesh in _remove(leaving, holder) if not mesh.users])
    if STATE in entries[after]:
        holder[STATE] = entries[after][STATE]
    own_uses = Counter(obj for entry in entries.values() for obj in _children_in(entry))
    for child in (child for child in wanted if child not in present):
        is_anothers = child.users > own_uses[child]  # a duplicate of the holder has the same takes
        child, *descendants = copied(families.of(child)) if is_anothers else families.of(child)
        child.pop(_HELD, None)
        adopt(holder, child)
        _link(descendants, holder.users_collection)
    bpy.context.view_layer.update()


def discard(holder: Object, entry: Any) -> set[ID]:
    """Removes the children that nothing else holds, and returns their meshes."""
    children = _children_in(entry)
    entry[_CHILDREN] = {}
    return _remove(children, holder)


def copied(family: Sequence[Object]) -> list[Object]:
    """Linked duplicates of an object and its descendants, in no scene."""
    copies = {obj: obj.copy() for obj in family}
    for obj in family[1:]:
        copies[obj].parent, copies[obj].matrix_parent_inverse = copies[obj.parent], obj.matrix_parent_inverse
    return [*copies.values()]


class _Families:
    """`children_recursive` would search the whole file for each object."""

    def __init__(self) -> None:
        self._children = defaultdict(list)
        for obj in bpy.data.objects:
            self._children[obj.parent].append(obj)

    def of(self, obj: Object) -> list[Object]:
        return [obj, *(each for child in self._children[obj] for each in self.of(child))]


def _numbered(objects: Iterable[Object]) -> dict[str, Object]:
    return {str(index): obj for index, obj in enumerate(objects)}


def _children_in(entry: Any) -> list[Object]:
    return list(filter(None, entry[_CHILDREN].values()))


def _link(objects: Iterable[Object], collections: Sequence[Collection]) -> None:
    for obj in objects:
        obj.name = obj.get(MEMBER, obj.name)
        for collection in collections:
            collection.objects.link(obj)


def _put_away(family: Sequence[Object]) -> None:
    family[0].parent, family[0][_HELD] = None, _numbered(family[1:])
    for obj in family:
        if MEMBER in obj:
            obj[MEMBER], obj.name = obj.name, f".{obj.name}"  # which frees its name, and hides it in Blender's lists
        for collection in obj.users_collection:
            collection.objects.unlink(obj)


def _remove(children: Iterable[Object], holder: Object) -> set[ID]:
    """Those without users, with their descendants. What the artist has parented to them comes back to the scene."""
    families = _Families()
    objects = [obj for child in children if not child.users for obj in families.of(child)]
    own = [obj for obj in objects if MEMBER not in obj]
    for obj in own:
        if MEMBER in obj.parent:
            obj.parent, obj.matrix_world = None, holder.matrix_world @ _place_in_family(obj)
    _link(own, holder.users_collection)
    doomed = set(objects).difference(own)
    data = {obj.data for obj in doomed if obj.data}
    bpy.data.batch_remove(doomed)
    return data


def _place_in_family(obj: Object) -> Matrix:
    """Blender does not work out the matrices of an object that is in no scene."""
    return (
        _place_in_family(obj.parent) @ obj.matrix_parent_inverse @ obj.matrix_basis if obj.parent else obj.matrix_basis
    )
