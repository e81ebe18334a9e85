"""Choosing a model in a panel. It is stored by name, so that a file can tell which one it lacks."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.ui import prefs
from gesso.ui.operators import GessoOperator
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model


@dataclass(frozen=True)
class _Role:
    settings: str  # on the scene
    option: str
    offered: Callable[[], dict[str, Model]]

    def chosen(self, context: Context) -> str:
        return getattr(getattr(context.scene, self.settings), self.option)


_ROLES = {
    "painter": _Role("gesso", "model", partial(catalogue.able_to, ModelTask.VIEW_DENOISER)),
    "sculptor": _Role("gesso_mesh", "model", partial(catalogue.able_to, ModelTask.SHAPE_GENERATOR)),
    "mesh_painter": _Role("gesso_mesh", "painter", partial(catalogue.able_to, ModelTask.VIEW_DENOISER)),
}


def draw_model(layout: UILayout, context: Context, role: str = "painter") -> None:
    name, split = _ROLES[role].chosen(context), layout.split(factor=0.4)
    label = split.row()
    label.alignment = "RIGHT"
    label.label(text=_ROLES[role].option.title())
    text = "Auto" if name == catalogue.AUTO else spec.label if (spec := manifest().models.get(name)) else name
    split.menu(f"GESSO_MT_{role}", text=text, translate=False)


class _ModelMenu:
    bl_label = "Model"
    bl_description = "Auto is the best installed one that the device can hold"

    def draw(self: Menu, context: Context) -> None:
        labels, role = {catalogue.AUTO: "Auto"}, _ROLES[self.role]
        with suppress(GessoError):  # which the Generate button explains
            for name, model in role.offered().items():
                labels[name] = model.label if model.installed else f"{model.label} (not installed)"
        for name, label in labels.items():
            icon = "CHECKMARK" if name == role.chosen(context) else "BLANK1"
            button = self.layout.operator(GESSO_OT_choose_model.bl_idname, text=label, icon=icon, translate=False)
            button.name, button.role = name, self.role
        self.layout.separator()
        self.layout.operator(GESSO_OT_show_library.bl_idname, icon="PREFERENCES")


class GESSO_OT_choose_model(GessoOperator, Operator):
    bl_idname = "gesso.choose_model"
    bl_label = "Choose Model"
    bl_description = "Use this model"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = {"name": StringProperty(), "role": StringProperty(default="painter", options={"SKIP_SAVE"})}

    def act(self, context: Context) -> None:
        setattr(getattr(context.scene, _ROLES[self.role].settings), _ROLES[self.role].option, self.name)


class GESSO_OT_show_library(GessoOperator, Operator):
    bl_idname = "gesso.show_library"
    bl_label = "Get Models"
    bl_description = "Open the model library, in Gesso's preferences"

    def act(self, context: Context) -> None:
        bpy.ops.preferences.addon_show(module=prefs.EXTENSION)


_MENUS = [type(f"GESSO_MT_{role}", (_ModelMenu, Menu), {"role": role}) for role in _ROLES]
CLASSES = (*_MENUS, GESSO_OT_choose_model, GESSO_OT_show_library)
