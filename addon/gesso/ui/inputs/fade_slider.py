"""The slider that fades a repaint. Mixing takes a moment, so it waits for the slider to rest."""

from dataclasses import dataclass

import bpy
from bpy.props import FloatProperty
from bpy.types import UILayout, WindowManager

from gesso import api
from gesso.api.history import FADE
from gesso.scene import targets
from gesso.scene.history import fading, material_takes
from gesso.scene.history.takes import Take
from gesso.ui import viewports
from gesso.ui.properties import about
from gesso.ui.sidebar import paragraph
from gesso_backend.core.errors import GessoError

_REST_SECONDS = 0.2


@dataclass
class _Wish:
    uids: list[int]
    amount: float
    error: str = ""  # once it has failed


_wishes: dict[Take, _Wish] = {}  # at most one


def register() -> None:
    WindowManager.gesso_fade = FloatProperty(min=0, max=1, subtype="FACTOR", get=_get, set=_set, **about(FADE))


def unregister() -> None:
    _stop_waiting()
    del WindowManager.gesso_fade


def draw(layout: UILayout, shown: Take) -> bool:
    """Returns whether the take has one."""
    if shown.is_object or fading.amount_of(_meshes(), shown) is None:
        return False
    layout.prop(bpy.context.window_manager, "gesso_fade", text="Repaint's Opacity")
    if shown in _wishes and _wishes[shown].error:
        paragraph(layout, _wishes[shown].error, "ERROR")
    return True


def settle() -> None:
    for take, wish in list(_wishes.items()):
        objects = targets.by_uid()
        try:
            api.fade_take([objects[uid] for uid in wish.uids if uid in objects], take, wish.amount)
            _wishes.clear()
        except GessoError as error:
            wish.error = str(error)
    viewports.update(everything=True)


def _meshes() -> list[bpy.types.Object]:
    return targets.meshes_among(bpy.context.view_layer.objects.selected)


def _shown() -> Take | None:
    return next((take for take in reversed(material_takes.of(_meshes())) if take.shown), None)


def _get(_manager: WindowManager) -> float:
    if not (take := _shown()):
        return 1.0
    if take in _wishes and not _wishes[take].error:
        return _wishes[take].amount
    return 1.0 if (amount := fading.amount_of(_meshes(), take)) is None else amount


def _set(_manager: WindowManager, amount: float) -> None:
    _stop_waiting()
    if take := _shown():
        _wishes[take] = _Wish([obj.session_uid for obj in _meshes()], amount)
        bpy.app.timers.register(settle, first_interval=_REST_SECONDS)


def _stop_waiting() -> None:
    _wishes.clear()
    if bpy.app.timers.is_registered(settle):
        bpy.app.timers.unregister(settle)
