"""The Takes panel: thumbnails to switch between, and what can be done with the one that is shown."""

from functools import cache
from typing import Any

import bpy.utils.previews
import numpy as np
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Operator, Panel, UILayout

from gesso import api
from gesso.api import Take
from gesso.jobs import scheduler
from gesso.ui import files_panel, viewports
from gesso.ui.reporting import Action
from gesso.ui.sidebar import Sidebar
from gesso.ui.text import paragraph
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.requests import THUMBNAIL_SIZE


@cache
def _thumbnails() -> Any:
    return bpy.utils.previews.new()


def unregister() -> None:
    bpy.utils.previews.remove(_thumbnails())
    _thumbnails.cache_clear()


def _icon(take: Take) -> int:
    if take.key not in _thumbnails():
        preview = _thumbnails().new(take.key)
        preview.image_size = THUMBNAIL_SIZE, THUMBNAIL_SIZE
        preview.image_pixels.foreach_set(np.frombuffer(take.thumbnail, np.int32))
    return _thumbnails()[take.key].icon_id


def _take(context: Context, key: str) -> Take:
    if not (take := next((each for each in api.takes(context.selected_objects) if each.key == key), None)):
        raise GessoError(Code.INPUT, "The selected objects no longer have that take.")
    return take


class GESSO_PT_takes(Sidebar, Panel):
    bl_label = "Takes"
    bl_order = 1

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(api.takes(context.selected_objects))

    def draw(self, context: Context) -> None:
        layout, takes = self.layout, api.takes(context.selected_objects)
        shown = next((take for take in reversed(takes) if take.shown), None)
        layout.operator(GESSO_OT_show_take.bl_idname, text="Original", depress=not shown).key = ""
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True)
        for number, take in enumerate(takes, 1):
            cell = grid.column(align=True)
            cell.template_icon(_icon(take), scale=4.5)
            label = f"{'Draft' if take.draft else 'Take'} {number}"
            cell.operator(GESSO_OT_show_take.bl_idname, text=label, depress=take.shown).key = take.key
        if shown:
            self._draw_actions(layout, shown)

    def _draw_actions(self, layout: UILayout, take: Take) -> None:
        paragraph(layout, _caption(take), "DOT")
        if take.draft:
            row = layout.row()
            row.scale_y, row.enabled = 1.4, not any(job.active for job in scheduler.jobs)
            row.operator(GESSO_OT_finish.bl_idname, icon="BRUSH_DATA").key = take.key
        row = layout.row(align=True)
        row.operator(GESSO_OT_reuse.bl_idname).key = take.key
        row.operator(files_panel.GESSO_OT_save_recipe.bl_idname, text="", icon="FILE_TICK")
        row = layout.row(align=True)
        for text, others in (("Delete", False), ("Delete Others", True)):
            button = row.operator(GESSO_OT_delete_take.bl_idname, text=text)
            button.key, button.others = take.key, others


def _caption(take: Take) -> str:
    options = take.recipe["options"]
    prompts = "; ".join(filter(None, [options["prompt"], *(text for _, text in options["prompts"])]))
    return f"{prompts[:120]} (seed {options['seed']})"


class GESSO_OT_show_take(Action, Operator):
    bl_idname = "gesso.show_take"
    bl_label = "Show Take"
    __annotations__ = {"key": StringProperty()}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return _caption(_take(context, properties.key)) if properties.key else "The materials as they were before Gesso"

    def act(self, context: Context) -> None:
        api.show_take(context.selected_objects, _take(context, self.key) if self.key else None)


class GESSO_OT_finish(Action, Operator):
    bl_idname = "gesso.finish"
    bl_label = "Finish This Draft"
    bl_description = "Paint it again at full quality, keeping its look, with the size and the maps that are set above"
    __annotations__ = {"key": StringProperty()}

    def act(self, context: Context) -> None:
        chosen = context.scene.gesso.keywords()
        output = {name: chosen.get(name) for name in ("size", "density", "pbr", "normal_map", "occlusion")}
        job = api.finish(context.selected_objects, _take(context, self.key), wait=False, **output)
        if context.area and isinstance(job, api.Job):
            viewports.reveal_when_done(job, context.area)


class GESSO_OT_reuse(Action, Operator):
    bl_idname = "gesso.reuse"
    bl_label = "Reuse Settings"
    bl_description = "Fill the panel with the settings that made this take"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = {"key": StringProperty()}

    def act(self, context: Context) -> None:
        context.scene.gesso.refill(api.recipe_options(_take(context, self.key)))


class GESSO_OT_delete_take(Action, Operator):
    bl_idname = "gesso.delete_take"
    bl_label = "Delete Takes"
    bl_description = "Delete their textures from this file. Undo brings them back"
    __annotations__ = {"key": StringProperty(), "others": BoolProperty()}

    def act(self, context: Context) -> None:
        doomed = [take for take in api.takes(context.selected_objects) if (take.key == self.key) != self.others]
        api.delete_take(context.selected_objects, *doomed)


CLASSES = (GESSO_PT_takes, GESSO_OT_show_take, GESSO_OT_finish, GESSO_OT_reuse, GESSO_OT_delete_take)
