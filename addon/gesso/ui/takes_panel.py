"""The Takes panel: thumbnails to switch between, and what can be done with the one that is shown."""

from functools import cache
from typing import Any

import bpy.utils.previews
import numpy as np
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Object, Operator, Panel, UILayout

from gesso import api
from gesso.features.mesh.ui.settings import settings_for
from gesso.jobs import scheduler
from gesso.scene.history.material_takes import Take
from gesso.ui import files_panel, viewports
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import Sidebar
from gesso.ui.text import paragraph
from gesso_backend.core.data import THUMBNAIL_SIZE
from gesso_backend.core.errors import Code, GessoError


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


def painted_takes(context: Context) -> list[Take]:
    return [take for take in api.takes(context.selected_objects) if take.kind == "texture"]


def _found(context: Context, button: Any) -> tuple[list[Object], Take]:
    """The objects that a button is about, which are the selected ones unless it names one, and its take."""
    objects = [context.scene.objects.get(button.owner)] if button.owner else context.selected_objects
    if not (take := next((each for each in api.takes(objects) if each.key == button.key), None)):
        raise GessoError(Code.INPUT, "The objects no longer have that take.")
    return objects, take


def _naming_a_take() -> dict[str, Any]:
    return {"key": StringProperty(), "owner": StringProperty(options={"SKIP_SAVE"})}


class GESSO_PT_takes(Sidebar, Panel):
    bl_label = "Takes"
    bl_order = 1

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(painted_takes(context))

    def draw(self, context: Context) -> None:
        takes = painted_takes(context)
        original = not any(take.shown for take in takes)
        self.layout.operator(GESSO_OT_show_take.bl_idname, text="Original", depress=original).key = ""
        draw_takes(self.layout, takes)


def draw_takes(layout: UILayout, takes: list[Take], owner: str = "") -> None:
    def button(place: UILayout, operator: Any, take: Take, **looks: Any) -> Any:
        properties = place.operator(operator.bl_idname, **looks)
        properties.key, properties.owner = take.key, owner
        return properties

    grid = layout.grid_flow(row_major=True, columns=2, even_columns=True)
    for number, take in enumerate(takes, 1):
        cell = grid.column(align=True)
        cell.template_icon(_icon(take), scale=4.5)
        button(cell, GESSO_OT_show_take, take, text=f"{'Draft' if take.draft else 'Take'} {number}", depress=take.shown)
    if not (shown := next((take for take in reversed(takes) if take.shown), None)):
        return
    paragraph(layout, _caption(shown), "DOT")
    if shown.draft:
        row = layout.row()
        row.scale_y, row.enabled = 1.4, not any(job.active for job in scheduler.jobs)
        button(row, GESSO_OT_finish, shown, icon="BRUSH_DATA")
    row = layout.row(align=True)
    button(row, GESSO_OT_reuse, shown)
    row.operator(files_panel.GESSO_OT_save_recipe.bl_idname, text="", icon="FILE_TICK").owner = owner
    if shown.kind == "texture" or len(takes) > 1:
        row = layout.row(align=True)
        button(row, GESSO_OT_delete_take, shown, text="Delete").others = False
        button(row, GESSO_OT_delete_take, shown, text="Delete Others").others = True


def _caption(take: Take) -> str:
    options = take.recipe["options"]
    prompts = "; ".join(filter(None, [options["prompt"], *(text for _, text in options.get("prompts", ()))]))
    origin = f"From {options['source'][0]}" if options.get("source") else "From a picture"
    return f"{prompts[:120] or origin} (seed {options['seed']})"


class GESSO_OT_show_take(GessoOperator, Operator):
    bl_idname = "gesso.show_take"
    bl_label = "Show Take"
    __annotations__ = _naming_a_take()

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return _caption(_found(context, properties)[1]) if properties.key else "The materials as they were before Gesso"

    def act(self, context: Context) -> None:
        api.show_take(*(_found(context, self) if self.key else (context.selected_objects, None)))


class GESSO_OT_finish(GessoOperator, Operator):
    bl_idname = "gesso.finish"
    bl_label = "Finish This Draft"
    bl_description = "Paint it again at full quality, keeping its look, with the size and the maps that are set above"
    __annotations__ = _naming_a_take()

    def act(self, context: Context) -> None:
        chosen = context.scene.gesso.keywords()
        output = {name: chosen.get(name) for name in ("size", "density", "pbr", "normal_map", "occlusion")}
        job = api.finish(*_found(context, self), wait=False, **output)
        if context.area and isinstance(job, api.Job):
            viewports.reveal_when_done(job, context.area)


class GESSO_OT_reuse(GessoOperator, Operator):
    bl_idname = "gesso.reuse"
    bl_label = "Reuse Settings"
    bl_description = "Fill the panel with the settings that made this take"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = _naming_a_take()

    def act(self, context: Context) -> None:
        take = _found(context, self)[1]
        settings = settings_for(context.scene, take.kind)
        settings.refill(api.recipe_options(take, settings.options))


class GESSO_OT_delete_take(GessoOperator, Operator):
    bl_idname = "gesso.delete_take"
    bl_label = "Delete Takes"
    bl_description = "Delete them from this file. Undo brings them back"
    __annotations__ = _naming_a_take() | {"others": BoolProperty()}

    def act(self, context: Context) -> None:
        objects, chosen = _found(context, self)
        others = [take for take in api.takes(objects) if take.kind == chosen.kind and take != chosen]
        api.delete_take(objects, *(others if self.others else [chosen]))


CLASSES = (GESSO_PT_takes, GESSO_OT_show_take, GESSO_OT_finish, GESSO_OT_reuse, GESSO_OT_delete_take)
