"""Paint Mask: Blender's Texture Paint mode, with a mask as its canvas.

The mesh has the mask's UV map only for as long as that lasts. What must then be put back is noted on the scene, so it
is saved and undone together with the mode.
"""

import bpy
from bpy.types import Context, Menu, Object, Operator, Scene, UILayout

from gesso.features.texture import masks
from gesso.jobs import scheduler
from gesso.scene import modes, targets
from gesso.scene.geometry import meshes
from gesso.ui.navigation import menus
from gesso.ui.operators import GessoOperator, PolledOperator
from gesso_backend.core.errors import Code, GessoError

UV_MAP = "Gesso Mask"
_NOTE = "gesso_masking"

_modes_before_redo: list[str] = []


def is_on(context: Context) -> bool:
    return context.mode == "PAINT_TEXTURE" and _NOTE in context.scene


def draw_buttons(row: UILayout, context: Context) -> None:
    if is_on(context):
        row.operator(GESSO_OT_stop_masking.bl_idname)
        row.operator(GESSO_OT_clear_mask.bl_idname)
    else:
        row.operator(GESSO_OT_paint_mask.bl_idname, icon="MOD_MASK")


def stop(context: Context) -> None:
    if is_on(context):
        _set_mode("OBJECT")
        put_back()


def put_back() -> None:
    """Once the mode has been left, in whatever way."""
    if not _has_been_left(scene := bpy.context.scene):
        return
    note, paint = scene[_NOTE], scene.tool_settings.image_paint
    if (image := paint.canvas) and masks.is_brushed(image) and image.is_dirty:
        image.pack()  # or the strokes would not be saved
    paint.mode, paint.canvas = note["mode"], note.get("canvas")
    with modes.object_mode():
        if (obj := note["object"]) and (layer := (layers := obj.data.uv_layers).get(UV_MAP)):
            layers.remove(layer)
            layers.active_index = max(note["active"], 0)
    for holder in filter(None, (note["object"], scene)):
        holder.pop(_NOTE, None)


def _has_been_left(scene: Scene) -> bool:
    return _NOTE in scene and not ((obj := scene[_NOTE]["object"]) and obj.mode == "TEXTURE_PAINT")


def _start(obj: Object) -> None:
    if obj != bpy.context.view_layer.objects.active:  # any more, now that its mask is ready
        return
    put_back()
    scene, layers, image = bpy.context.scene, obj.data.uv_layers, masks.of(obj)
    assert image
    paint = scene.tool_settings.image_paint
    scene[_NOTE] = {"object": obj, "active": layers.active_index, "mode": paint.mode}
    if paint.canvas:
        scene[_NOTE]["canvas"] = paint.canvas
    meshes.add_uv_map(obj.data, UV_MAP, masks.layout(image))
    layers.active, paint.mode, paint.canvas = layers[UV_MAP], "IMAGE", image
    scene.gesso.region, scene.gesso.mask = "mask", image.name
    # An undo step of Texture Paint holds only pixels and the mode, so without one before it, an undo would come back to
    # that mode with the artist's texture as the canvas. A redo leaves the mode only if the object itself has changed.
    obj[_NOTE] = True
    modes.push_undo_step("Mask")
    _set_mode("TEXTURE_PAINT")
    modes.push_undo_step("Paint Mask")


def _set_mode(mode: str) -> None:
    with bpy.context.temp_override(window=bpy.context.window or bpy.context.window_manager.windows[0]):
        bpy.ops.object.mode_set(mode=mode)


class GESSO_OT_paint_mask(PolledOperator, Operator):
    bl_label = "Paint Mask"
    bl_description = "Brush over a spot of the active mesh, for Generate to repaint only that"
    bl_options = {"REGISTER"}

    @classmethod
    def require(cls, context: Context) -> None:
        obj = context.active_object
        if not (obj and obj.type == "MESH" and obj.select_get() and obj.data.polygons):
            raise GessoError(Code.INPUT, "Click the mesh that has a spot to fix.")
        if scheduler.any_job_active():
            raise GessoError(Code.INPUT, "A job is running.")
        targets.mesh_objects(obj)
        modes.require_mode()
        meshes.require_room_for_map(obj)

    def act(self, context: Context) -> None:
        _set_mode("OBJECT")
        context.window_manager.gesso_tab = "texture"
        menus.reveal_sidebar(context)
        for area in [context.area] if context.area and context.area.type == "VIEW_3D" else ():
            if (shading := area.spaces.active.shading).type in ("SOLID", "WIREFRAME"):  # which would hide the paint
                shading.type = "MATERIAL"
        if masks.of(obj := context.active_object):
            _start(obj)
        else:
            scheduler.start(masks.MaskSteps(obj)).on_done = lambda result: _start(result.objects[0])


class GESSO_OT_stop_masking(GessoOperator, Operator):
    bl_label = "Done"
    bl_description = "Keep the mask, and go back to Object Mode"

    def act(self, context: Context) -> None:
        stop(context)
        modes.push_undo_step("Mask")


class GESSO_OT_clear_mask(GessoOperator, Operator):
    bl_label = "Clear"
    bl_description = "Start again with an empty mask"

    def act(self, context: Context) -> None:
        stop(context)
        if image := masks.of(obj := context.active_object):
            masks.replace(obj, masks.layout(image))
            _start(obj)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _watch(scene: Scene, *_: object) -> None:
    """A handler must not change the scene, so a timer does."""
    if _has_been_left(scene) and not (bpy.app.background or bpy.app.timers.is_registered(put_back)):
        bpy.app.timers.register(put_back)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _match_canvas(*_: object) -> None:
    """An undo leaves the tools' settings alone, so a stroke could otherwise land on the artist's texture."""
    context = bpy.context
    paint = context.scene.tool_settings.image_paint
    if is_on(context):
        paint.mode, paint.canvas = "IMAGE", masks.of(context.scene[_NOTE]["object"])
    elif _NOTE not in context.scene and masks.is_brushed(paint.canvas):
        paint.mode, paint.canvas = "MATERIAL", None


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _note_mode(*_: object) -> None:
    _modes_before_redo[:] = [bpy.context.mode]


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _guard_redo(*_: object) -> None:
    """Redoing Paint Mask can bring back only its mode, in which a stroke would land on the artist's texture."""
    context = bpy.context
    has_entered = context.mode == "PAINT_TEXTURE" and _modes_before_redo != [context.mode]
    if has_entered and not is_on(context) and masks.of(context.active_object) and context.scene.gesso.region == "mask":
        bpy.app.timers.register(lambda: _set_mode("OBJECT"))


def _offer(menu: Menu, context: Context) -> None:
    menu.layout.operator(GESSO_OT_paint_mask.bl_idname, icon="MOD_MASK")


def register() -> None:
    bpy.app.handlers.depsgraph_update_post.append(_watch)
    bpy.app.handlers.undo_post.append(_match_canvas)
    bpy.app.handlers.redo_pre.append(_note_mode)
    bpy.app.handlers.redo_post.extend([_match_canvas, _guard_redo])
    menus.GESSO_MT_object.append(_offer)


def unregister() -> None:
    menus.GESSO_MT_object.remove(_offer)
    bpy.app.handlers.depsgraph_update_post.remove(_watch)
    bpy.app.handlers.undo_post.remove(_match_canvas)
    bpy.app.handlers.redo_pre.remove(_note_mode)
    bpy.app.handlers.redo_post.remove(_match_canvas)
    bpy.app.handlers.redo_post.remove(_guard_redo)
