"""Takes in a panel: thumbnails to switch between, and what can be done with the one that is shown."""

from functools import cache
from typing import Any

import bpy.utils.previews
import numpy as np
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Object, Operator, UILayout

from gesso import api
from gesso.api.recipes import recipe_options
from gesso.jobs import scheduler
from gesso.scene.history.takes import Take
from gesso.ui import files_panel
from gesso.ui.operators import GessoOperator, UndoOperator
from gesso.ui.properties import settings_for
from gesso.ui.sidebar import paragraph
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


def take_of_button(context: Context, button: Any) -> tuple[list[Object], Take]:
    """The objects that a button is about, which are the selected ones unless it names one, and its take."""
    objects = [context.scene.objects.get(button.owner)] if button.owner else context.selected_objects
    if not (take := next((each for each in api.takes(objects) if each.key == button.key), None)):
        raise GessoError(Code.INPUT, "The objects no longer have that take.")
    return objects, take


def take_properties() -> dict[str, Any]:
    return {"key": StringProperty(), "owner": StringProperty(options={"SKIP_SAVE"})}


def draw_takes(layout: UILayout, takes: list[Take], owner: str = "", finish: Any = None) -> None:
    """`finish` is the operator for a draft."""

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
    if shown.draft and finish:
        row = layout.row()
        row.scale_y, row.enabled = 1.4, not scheduler.any_job_active()
        button(row, finish, shown, icon="BRUSH_DATA")
    row = layout.row(align=True)
    button(row, GESSO_OT_reuse, shown)
    row.operator(files_panel.GESSO_OT_save_recipe.bl_idname, text="", icon="FILE_TICK").owner = owner
    if not shown.is_object or len(takes) > 1:
        row = layout.row(align=True)
        button(row, GESSO_OT_delete_take, shown, text="Delete").others = False
        button(row, GESSO_OT_delete_take, shown, text="Delete Others").others = True


def _caption(take: Take) -> str:
    options = take.recipe["options"]
    prompts = "; ".join(filter(None, [options.get("prompt"), *(text for _, text in options.get("prompts", ()))]))
    origin = f"From {options['source'][0]}" if options.get("source") else "From a picture"
    return f"{prompts[:120] or origin} (seed {options['seed']})"


class GESSO_OT_show_take(GessoOperator, Operator):
    bl_label = "Show Take"
    __annotations__ = take_properties()

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        if not properties.key:
            return "The materials as they were before Gesso"
        return _caption(take_of_button(context, properties)[1])

    def act(self, context: Context) -> None:
        api.show_take(*(take_of_button(context, self) if self.key else (context.selected_objects, None)))


class GESSO_OT_reuse(UndoOperator, Operator):
    bl_label = "Reuse Settings"
    bl_description = "Fill the panel with the settings that made this take"
    __annotations__ = take_properties()

    def act(self, context: Context) -> None:
        take = take_of_button(context, self)[1]
        settings = settings_for(context.scene, take.kind)
        settings.refill(recipe_options(take, settings.options))


class GESSO_OT_delete_take(GessoOperator, Operator):
    bl_label = "Delete Takes"
    bl_description = "Delete them from this file. Undo brings them back"
    __annotations__ = take_properties() | {"others": BoolProperty()}

    def act(self, context: Context) -> None:
        objects, chosen = take_of_button(context, self)
        others = [take for take in api.takes(objects) if take.kind == chosen.kind and take != chosen]
        api.delete_take(objects, *(others if self.others else [chosen]))
