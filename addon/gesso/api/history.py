"""Listing takes, switching between them, fading and deleting them."""

from types import ModuleType

import bpy

from gesso.scene import modes, targets
from gesso.scene.history import fading, material_takes, object_takes
from gesso.scene.history.takes import Take
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option

FADE = Option("Opacity", float, 1.0, "How much of the repaint shows, over the paint that was there", limits=(0, 1))


def takes(objects: targets.Objects) -> list[Take]:
    """Every result that the objects and their materials hold, the oldest first."""
    holders = targets.with_instanced(objects)
    return sorted(object_takes.of(holders) + material_takes.of(holders), key=lambda take: take.key)


def show_take(objects: targets.Objects, take: Take | None) -> None:
    """Switch to a take, or with None to the materials as they were before Gesso painted them. No other object does."""
    with modes.object_mode():
        _store_of(take).show(_holding(objects, take), take)
        modes.push_undo_step("Show Take")


def fade_take(objects: targets.Objects, take: Take, opacity: float) -> None:
    """Mix a repaint with what was beneath it: 1 is all of the repaint, and 0 is none. It can be changed again."""
    with modes.object_mode():
        fading.fade(_holding(objects, take), take, FADE.checked(opacity))
        modes.push_undo_step("Fade Take")


def delete_take(objects: targets.Objects, *doomed: Take) -> None:
    """If one of them is shown, the latest that is left takes its place. Other objects keep them."""
    with modes.object_mode():
        holders = _holding(objects, *doomed)
        for take in sorted(doomed, key=lambda take: take.is_object):  # a mesh takes its paint with it
            _store_of(take).delete(holders, take)
        modes.push_undo_step("Delete Take")


def _store_of(take: Take | None) -> ModuleType:
    return object_takes if take and take.is_object else material_takes


def _holding(objects: targets.Objects, *wanted: Take | None) -> list[bpy.types.Object]:
    holders = targets.with_instanced(objects)
    if set(wanted) - {None, *takes(holders)}:
        raise GessoError(Code.INPUT, "These objects do not have that take.", "Choose one of `gesso.takes(objects)`.")
    return holders
