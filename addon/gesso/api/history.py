"""Listing takes, switching between them and deleting them."""

import bpy

from gesso.scene import modes, targets
from gesso.scene.history import material_takes as stored_takes
from gesso.scene.history import object_takes, sharing
from gesso.scene.history.material_takes import Take
from gesso.scene.targets import Objects
from gesso_backend.core.errors import Code, GessoError


def takes(objects: Objects) -> list[Take]:
    """Every result that the objects and their materials hold, the oldest first."""
    holders = targets.with_instanced(objects)
    return sorted(object_takes.takes_of(holders) + stored_takes.of(holders), key=lambda take: take.key)


def show_take(objects: Objects, take: Take | None) -> None:
    """Switch to a take, or with None to the materials as they were before Gesso painted them. No other object does."""
    with modes.object_mode():
        holders = _holding(objects, take)
        if take and take.is_object:
            object_takes.show(holders, take)
        else:
            sharing.make_own(holders, stored_takes.switched_by(holders, take))
            stored_takes.show(holders, take)
        modes.push_undo_step("Show Take")


def delete_take(objects: Objects, *doomed: Take) -> None:
    """If one of them is shown, the latest that is left takes its place. Other objects keep them."""
    with modes.object_mode():
        holders = _holding(objects, *doomed)
        for take in sorted(doomed, key=lambda take: take.is_object):  # a mesh takes its paint with it
            if take.is_object:
                object_takes.delete(holders, take)
            else:
                sharing.make_own(holders, stored_takes.holding(holders, take))
                stored_takes.delete(holders, take)
        modes.push_undo_step("Delete Take")


def _holding(objects: Objects, *wanted: Take | None) -> list[bpy.types.Object]:
    holders = targets.with_instanced(objects)
    if set(wanted) - {None, *takes(holders)}:
        raise GessoError(Code.INPUT, "These objects do not have that take.", "Choose one of `gesso.takes(objects)`.")
    return holders
