"""Exporting the selection for an engine: its operator, its entry in the File menu, and its part of the sidebar."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Menu, Operator, UILayout

from gesso import api
from gesso.api.exporting import EXPORT
from gesso.jobs import scheduler
from gesso.ui.operators import FileBrowserOperator, PolledOperator
from gesso.ui.status import draw_task
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.presets import presets

_POLL_SECONDS = 0.2
_items: list[tuple[str, str, str, int]] = []  # Blender does not keep a dynamic menu's strings alive


def engine_items(_operator: object, _context: Context) -> list[tuple[str, str, str, int]]:
    if not _items:
        for number, (name, engine) in enumerate(presets().engines.items()):
            _items.append((name, engine.label, engine.description, number))
    return _items


def draw_export(layout: UILayout, context: Context) -> None:
    """A button for each engine, and how the latest export is going."""
    grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
    for name, engine in presets().engines.items():
        grid.operator(GESSO_OT_export.bl_idname, text=engine.label, icon="EXPORT", translate=False).preset = name
    draw_task(layout, EXPORT)


class GESSO_OT_export(FileBrowserOperator, PolledOperator, Operator):
    bl_label = "Export for Engine"
    bl_description = "Write the selection for a game engine, with its rig, LODs, colliders and packed textures"
    bl_options: set[str] = set()  # so that the search menu finds it
    __annotations__ = {
        "filepath": StringProperty(subtype="FILE_PATH", options={"HIDDEN"}),
        "filter_glob": StringProperty(default="*.glb;*.gltf;*.fbx", options={"HIDDEN"}),
        "preset": EnumProperty(name="For", items=engine_items),
        "keep_position": BoolProperty(name="Keep Position", description="Do not move a single asset to the origin"),
        "overwrite": BoolProperty(
            name="Overwrite", description="Also replace files that are not an earlier export", options={"SKIP_SAVE"}
        ),
    }

    @classmethod
    def require(cls, context: Context) -> None:
        if not context.selected_objects:
            raise GessoError(Code.INPUT, "Select the objects to export.")
        scheduler.require_idle(EXPORT)

    def invoke(self, context: Context, event: Event) -> set[str]:
        """It offers the name of the active object's topmost selected parent, in the folder that was used last."""
        obj = (
            context.active_object if context.active_object in context.selected_objects else context.selected_objects[0]
        )
        while obj.parent in context.selected_objects:
            obj = obj.parent
        folder = Path(self.properties.filepath or bpy.data.filepath).parent
        self.filepath = str(folder / bpy.path.clean_name(obj.name))
        self.check(context)
        return super().invoke(context, event)

    def check(self, context: Context) -> bool:
        """Keeps the file's suffix in step with the preset. Returns whether it had to change it."""
        path, engines = Path(self.filepath), presets().engines
        if not path.name or path.suffix.lower() in engines[self.preset].formats:
            return False
        is_known = any(path.suffix.lower() in engine.formats for engine in engines.values())
        self.filepath = str(path.with_name((path.stem if is_known else path.name) + engines[self.preset].formats[0]))
        return True

    def act(self, context: Context) -> None:
        self.check(context)
        settings = {"keep_position": self.keep_position, "wait": bpy.app.background}
        api.export(context.selected_objects, self.filepath, self.preset, self.overwrite, **settings)
        self._task = scheduler.tasks[EXPORT]

    def execute(self, context: Context) -> set[str]:
        """It stays modal only so as to report the end, wherever it was started from."""
        if "CANCELLED" in super().execute(context):
            return {"CANCELLED"}
        if not self._task.active:
            return self._report()
        self._timer = context.window_manager.event_timer_add(_POLL_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        if self._task.active:
            return {"PASS_THROUGH"}
        self.cancel(context)
        return self._report() | {"PASS_THROUGH"}

    def cancel(self, context: Context) -> None:
        """Blender also calls this when the file browser is closed, before there is a timer."""
        if timer := getattr(self, "_timer", None):
            context.window_manager.event_timer_remove(timer)

    def _report(self) -> set[str]:
        if exported := self._task.outcome:
            self.tell(exported.text, exported.notes)
            return {"FINISHED"}
        if not self._task.cancelled:
            self.report({"ERROR"}, str(self._task.error))
        return {"CANCELLED"}


def _menu_entry(menu: Menu, _context: Context) -> None:
    menu.layout.operator(GESSO_OT_export.bl_idname, text="Gesso: For an Engine (.glb/.fbx)")


def register() -> None:
    bpy.types.TOPBAR_MT_file_export.append(_menu_entry)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_menu_entry)
