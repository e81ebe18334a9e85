"""Takes that each have child objects of their own. Those that are not shown have no scene and no parent.

So the holder's hierarchy is always just what shows, and can be duplicated, moved and exported like any other.
"""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import ID, Object

MEMBER = "gesso_member"  # on a child that belongs to the take, and not to the artist. Its value is the child's name
STATE = "gesso_state"  # on the holder: a text, which belongs to the take too
_CHILDREN = "children"


def members(holder: Object) -> list[Object]:
    return [obj for obj in holder.children if MEMBER in obj]


def new_entry(children: Iterable[Object], state: str) -> dict[str, Any]:
    return {"meshes": {}, _CHILDREN: {str(index): obj for index, obj in enumerate(children)}, STATE: state}


def is_in(entry: Any) -> bool:
    return STATE in entry


def waiting(entry: Any) -> list[Object]:
    """The children of a take that is not shown."""
    return list(filter(None, entry[_CHILDREN].values()))


def adopt(holder: Object, child: Object) -> None:
    child.parent, child.name = holder, child[MEMBER]
    for collection in holder.users_collection:
        collection.objects.link(child)


def switch(holder: Object, before: Any | None, after: Any) -> None:
    """Without a take `before`, the children that the holder has are removed."""
    if before is None:
        data = {obj.data for obj in members(holder)}
        bpy.data.batch_remove(members(holder))
        bpy.data.batch_remove([mesh for mesh in data if mesh and not mesh.users])
    else:
        before.update(new_entry(leaving := members(holder), holder[STATE]))
        for obj in leaving:
            obj[MEMBER], obj.parent = obj.name, None
            obj.name = f".{obj.name}"  # which frees its name, and keeps it out of Blender's lists
            for collection in obj.users_collection:
                collection.objects.unlink(obj)
    arriving = waiting(after)
    after[_CHILDREN], holder[STATE] = {}, after[STATE]
    for obj in arriving:
        adopt(holder, obj.copy() if obj.users else obj)  # a duplicate of the holder has the same takes
    bpy.context.view_layer.update()


def discard(entry: Any) -> set[ID]:
    """Removes the children that nothing else holds, and returns their meshes."""
    children = waiting(entry)
    entry[_CHILDREN] = {}
    data = {obj.data for obj in children}
    bpy.data.batch_remove([obj for obj in children if not obj.users])
    return data
