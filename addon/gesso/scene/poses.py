"""The rest pose: rigs at rest, and shape keys off."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from bpy.types import Armature, Object


@contextmanager
def at_rest(objects: Iterable[Object]) -> Iterator[bool]:
    """For the moment. Yields whether there was any rig or shape key to set aside."""
    rigs, keys = set(), set()
    for obj in objects:
        rigs |= {rig for rig in _rigs(obj) if rig.pose_position == "POSE"}
        if obj.data.shape_keys:
            keys |= {key for key in obj.data.shape_keys.key_blocks[1:] if key.value and not key.mute}
    with ExitStack() as restore:
        for owners, name, value in ((rigs, "pose_position", "REST"), (keys, "mute", True)):
            for owner in owners:
                restore.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        yield bool(rigs or keys)


def _rigs(obj: Object) -> Iterator[Armature]:
    yield from (each.object.data for each in obj.modifiers if each.type == "ARMATURE" and each.object)
    while obj := obj.parent:
        if obj.type == "ARMATURE":
            yield obj.data
