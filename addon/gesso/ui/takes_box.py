"""Takes in a tab: thumbnails to switch between, and what can be done with the one that is shown."""

from functools import cache
from typing import Any

import bpy.utils.previews
import numpy as np
from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context, Menu, Object, Operator, UILayout

from gesso import api
from gesso.api.feature import features
from gesso.api.recipes import recipe_options
from gesso.scene.history import object_takes
from gesso.scene.history.takes import Take
from gesso.ui import files_panel
from gesso.ui.inputs import fade_slider, style
from gesso.ui.operators import GessoOperator, PolledOperator, UndoOperator
from gesso.ui.properties import settings_for
from gesso.ui.sidebar import current_tab, region_width, tab_rows
from gesso_backend.core.data import THUMBNAIL_SIZE
from gesso_backend.core.errors import Code, GessoError

ORIGINAL = ""  # in place of a take's key
_PAGE = 4  # thumbnails
_ROW_HEIGHT, _SIDE_MARGINS = 20, 50  # in pixels, at an interface scale of 1
_SMALLEST, _LARGEST = 80, 1.25 * THUMBNAIL_SIZE
_ABOVE, _FOR_A_REPAINT = 345, 70  # about what a tab takes without the thumbnails and the rows of tabs

_pages: dict[str, int] = {}  # how many back from the latest take, by that take's key, so that a new one is seen
_left_for: dict[str, str] = {}  # the key of the take that was shown before each
_shortcuts: list[tuple[Any, Any]] = []


@cache
def _thumbnails() -> Any:
    return bpy.utils.previews.new()


def register() -> None:
    if keys := bpy.context.window_manager.keyconfigs.addon:
        keymap = keys.keymaps.new(name="Object Mode")
        _shortcuts.append((keymap, keymap.keymap_items.new(GESSO_OT_flip_takes.bl_idname, "T", "PRESS", alt=True)))


def unregister() -> None:
    while _shortcuts:
        keymap, item = _shortcuts.pop()
        keymap.keymap_items.remove(item)
    bpy.utils.previews.remove(_thumbnails())
    _thumbnails.cache_clear()


def _icon(take: Take) -> int:
    if take.key not in _thumbnails():
        preview = _thumbnails().new(take.key)
        preview.image_size = THUMBNAIL_SIZE, THUMBNAIL_SIZE
        texels = np.frombuffer(take.thumbnail, np.uint8).reshape(-1, 4).copy()
        texels[:, :3] = texels[:, :3] * (texels[:, 3:] / 255)  # Blender draws an icon as premultiplied
        preview.image_pixels.foreach_set(texels.view(np.int32).ravel())
    return _thumbnails()[take.key].icon_id


def of_current_tab(context: Context) -> tuple[list[Take], str]:
    """The takes that it shows, and the name of the generated object that holds them. Paint is the selection's."""
    feature = features().get(current_tab(context).tab)
    if not feature or feature.kind.edits_input:
        return [take for take in api.takes(context.selected_objects) if not take.is_object], ""
    obj = object_takes.latest(context.visible_objects, feature.kind.name)
    return (object_takes.of([obj]), obj.name) if obj else ([], "")


def shown_among(takes: list[Take]) -> Take | None:
    return next((take for take in reversed(takes) if take.shown), None)


def title(take: Take, takes: list[Take]) -> str:
    """Only paint is finished later, so one of several objects is no draft."""
    return f"{'Draft' if take.draft and not take.is_object else 'Take'} {takes.index(take) + 1}"


def take_of_button(context: Context, button: Any) -> tuple[list[Object], Take]:
    """The objects that a button is about, and its take."""
    objects = _objects(context, button.owner)
    if not (take := next((each for each in api.takes(objects) if each.key == button.key), None)):
        raise GessoError(Code.INPUT, "The objects no longer have that take.")
    return objects, take


def _objects(context: Context, owner: str) -> list[Object]:
    return [context.scene.objects.get(owner)] if owner else context.selected_objects


def take_properties() -> dict[str, Any]:
    return {"key": StringProperty(), "owner": StringProperty(options={"SKIP_SAVE"})}


def take_button(layout: UILayout, operator: Any, key: str, owner: str = "", **looks: Any) -> Any:
    properties = layout.operator(operator.bl_idname, **looks)
    properties.key, properties.owner = key, owner
    return properties


def draw_takes(layout: UILayout, takes: list[Take], owner: str = "") -> None:
    if not takes:
        return
    shown, page = shown_among(takes), _pages.get(takes[-1].key, 0)
    end = max(len(takes) - _PAGE * page, _PAGE)
    row = layout.row(align=True)
    if owner:
        row.label(text=owner, translate=False)
    else:
        take_button(row, GESSO_OT_show_take, ORIGINAL, text="Original", depress=not shown)
    row.operator(GESSO_OT_flip_takes.bl_idname, text="" if owner else "Flip", icon="UV_SYNC_SELECT")
    for step, icon, has_more in ((1, "TRIA_LEFT", end > _PAGE), (-1, "TRIA_RIGHT", page > 0)):
        if len(takes) > _PAGE:
            arrow = row.row(align=True)
            arrow.enabled = has_more
            arrow.operator(GESSO_OT_turn_page.bl_idname, text="", icon=icon).step = step
    if shown:
        row.menu(GESSO_MT_take.__name__, text="", icon="DOWNARROW_HLT")
    is_repaint = bool(shown and fade_slider.draw(layout, shown))

    height = bpy.context.region.height / bpy.context.preferences.system.ui_scale - _ROW_HEIGHT * tab_rows()
    room = min(region_width() - _SIDE_MARGINS, height - _ABOVE - _FOR_A_REPAINT * is_repaint)
    side = max(min(room / 2, _LARGEST), _SMALLEST)
    column, listed = layout.column(align=True), takes[end - _PAGE : end]
    for first in range(0, len(listed), 2):
        pair = column.split(factor=0.5, align=True)
        for take in listed[first : first + 2]:
            _draw_thumbnail(pair.column(align=True), take, title(take, takes), owner, side / _ROW_HEIGHT)


def _draw_thumbnail(cell: UILayout, take: Take, text: str, owner: str, rows: float) -> None:
    """A button cannot show a large picture, and a picture cannot be clicked. So one is drawn over the other.

    A layout that is given next to no height still draws all that it holds, and the next one starts in the same place.
    """
    button, picture, caption = (cell.column() for _ in range(3))
    button.ui_units_y = picture.ui_units_y = 0.001
    caption.ui_units_y = rows
    (tall := button.row()).scale_y = rows
    take_button(tall, GESSO_OT_show_take, take.key, owner, text="", depress=take.shown)
    picture.template_icon(_icon(take), scale=rows)
    corner = caption.row()
    corner.alignment, corner.scale_y = "LEFT", 0.4
    corner.box().label(text=text)


def _caption(take: Take) -> str:
    options = take.recipe["options"]
    return f"{features()[take.kind].caption(options)} (seed {options['seed']})"


class GESSO_OT_show_take(GessoOperator, Operator):
    bl_label = "Show Take"
    __annotations__ = take_properties()

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        if not properties.key:
            return "The materials as they were before Gesso"
        return _caption(take_of_button(context, properties)[1])

    def act(self, context: Context) -> None:
        objects, take = take_of_button(context, self) if self.key else (context.selected_objects, None)
        _switch(context, objects, take)


def _switch(context: Context, objects: list[Object], take: Take | None) -> None:
    before, key = shown_among(of_current_tab(context)[0]), take.key if take else ORIGINAL
    api.show_take(objects, take)
    if before != take:
        _left_for[key] = before.key if before else ORIGINAL


class GESSO_OT_flip_takes(PolledOperator, Operator):
    bl_label = "Flip Takes"
    bl_description = "Go back and forth between this take and the one that you saw before it"
    bl_options = {"REGISTER"}

    @classmethod
    def require(cls, context: Context) -> None:
        takes, owner = of_current_tab(context)
        if len(takes) < (2 if owner else 1):
            raise GessoError(Code.INPUT, "There is no other take to flip to.")

    def act(self, context: Context) -> None:
        takes, owner = of_current_tab(context)
        by_key: dict[str, Take | None] = ({} if owner else {ORIGINAL: None}) | {take.key: take for take in takes}
        key, keys = shown.key if (shown := shown_among(takes)) else ORIGINAL, list(by_key)
        other = _left_for[key] if _left_for.get(key) in by_key else keys[keys.index(key) - 1]
        _switch(context, _objects(context, owner), by_key[other])


class GESSO_OT_turn_page(GessoOperator, Operator):
    bl_label = "Other Takes"
    bl_description = "List earlier or later takes"
    __annotations__ = {"step": IntProperty()}

    def act(self, context: Context) -> None:
        latest = of_current_tab(context)[0][-1].key
        _pages[latest] = max(_pages.get(latest, 0) + self.step, 0)


class GESSO_OT_select_result(UndoOperator, Operator):
    bl_label = "Select the Result"
    bl_description = "Select the generated object alone, to move it, paint it or export it"
    __annotations__ = {"owner": StringProperty()}

    def act(self, context: Context) -> None:
        select_alone(context, context.scene.objects[self.owner])


def draw_select_button(layout: UILayout, owner: str) -> None:
    layout.operator(GESSO_OT_select_result.bl_idname, icon="RESTRICT_SELECT_OFF").owner = owner


def select_alone(context: Context, obj: Object) -> None:
    for other in {obj, *context.selected_objects}:
        other.select_set(other == obj)
    context.view_layer.objects.active = obj


class GESSO_MT_take(Menu):
    bl_label = "This Take"
    bl_description = "Reuse, pin, save or delete the take that is shown"

    def draw(self, context: Context) -> None:
        takes, owner = of_current_tab(context)
        if not (shown := shown_among(takes)):
            return
        layout, key = self.layout, shown.key
        layout.operator_context = "INVOKE_DEFAULT"
        layout.label(text=_caption(shown), translate=False)
        layout.separator()
        take_button(layout, GESSO_OT_reuse, key, owner, icon="LOOP_BACK")
        if style.is_in(shown.recipe["options"]):
            take_button(layout, GESSO_OT_pin_take, key, owner, icon="PINNED")
        layout.operator(files_panel.GESSO_OT_save_recipe.bl_idname, icon="FILE_TICK").owner = owner
        if not shown.is_object or len(takes) > 1:
            layout.separator()
            take_button(layout, GESSO_OT_delete_take, key, owner, text="Delete", icon="TRASH").others = False
            take_button(layout, GESSO_OT_delete_take, key, owner, text="Delete Others").others = True


class GESSO_OT_pin_take(UndoOperator, Operator):
    bl_label = "Pin as the Scene's Style"
    bl_description = "Use this take's style, reference and LoRAs in every tab"
    __annotations__ = take_properties()

    def act(self, context: Context) -> None:
        take = take_of_button(context, self)[1]
        options = recipe_options(take, features()[take.kind].kind.options)
        style.pin(context.scene, options, options.get("prompt", ""))


class GESSO_OT_reuse(UndoOperator, Operator):
    bl_label = "Reuse Settings"
    bl_description = "Fill its tab with the settings that made this take"
    __annotations__ = take_properties()

    def act(self, context: Context) -> None:
        take = take_of_button(context, self)[1]
        settings = settings_for(context.scene, take.kind)
        settings.refill(recipe_options(take, settings.options))
        context.window_manager.gesso_tab = take.kind


class GESSO_OT_delete_take(GessoOperator, Operator):
    bl_label = "Delete Takes"
    bl_description = "Delete them from this file. Undo brings them back"
    __annotations__ = take_properties() | {"others": BoolProperty()}

    def act(self, context: Context) -> None:
        objects, chosen = take_of_button(context, self)
        others = [take for take in api.takes(objects) if take.kind == chosen.kind and take != chosen]
        api.delete_take(objects, *(others if self.others else [chosen]))
