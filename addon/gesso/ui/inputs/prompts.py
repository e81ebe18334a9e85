"""A prompt's field, which shows all of a long one, and the prompts that were used before."""

import textwrap
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.scene.history import material_takes, object_takes
from gesso.ui.operators import UndoOperator
from gesso.ui.sidebar import current_tab, paragraph, region_width, wrapped
from gesso_backend.core.options import Options

_PROMPTS = ("prompt", "fill")  # the options that are one
_MOST_LISTED, _LISTED_LENGTH = 15, 80
_AROUND_THE_FIELD = 105  # pixels

_used: list[str] = []  # since Blender started, the latest last. It has those whose job was cancelled or undone


def draw(layout: UILayout, settings: Any, example: str, name: str = "prompt") -> None:
    column = layout.column(align=True)
    row = column.row(align=True)
    row.scale_y = 1.2
    row.prop(settings, name, text="", placeholder=example or "Prompt")
    row.menu(GESSO_MT_prompts.__name__, text="", icon="RECOVER_LAST")
    draw_in_full(column, getattr(settings, name))


def draw_in_full(column: UILayout, text: str) -> None:
    """Under a field, which has only one line."""
    if len([*wrapped(text, region_width() - _AROUND_THE_FIELD)]) > 1:
        paragraph(column.box(), text, "NONE")


def remember(options: Options) -> None:
    _used.extend(getattr(options, name, "") for name in _PROMPTS)


def history() -> list[str]:
    """The latest first, with those of this file's takes."""
    takes = material_takes.STORE.takes_of(bpy.data.materials) + object_takes.of(bpy.data.objects)
    takes.sort(key=lambda take: take.key)
    stored = [take.recipe["options"].get(name, "") for take in takes for name in _PROMPTS]
    return [prompt for prompt in dict.fromkeys(reversed(stored + _used)) if prompt.strip()][:_MOST_LISTED]


class GESSO_MT_prompts(Menu):
    bl_label = "Earlier Prompts"
    bl_description = "The prompts of this file's takes, and those that you have used since Blender started"

    def draw(self, context: Context) -> None:
        for prompt in (prompts := history()):
            text = textwrap.wrap(prompt, _LISTED_LENGTH, max_lines=1, placeholder="…")[0]
            self.layout.operator(GESSO_OT_use_prompt.bl_idname, text=text, translate=False).prompt = prompt
        if not prompts:
            self.layout.label(text="The prompts that you use will be listed here")


class GESSO_OT_use_prompt(UndoOperator, Operator):
    bl_label = "Use This Prompt"
    __annotations__ = {"prompt": StringProperty()}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return properties.prompt

    def act(self, context: Context) -> None:
        tab = current_tab(context)
        setattr(tab.inputs(context), tab.prompt, self.prompt)
