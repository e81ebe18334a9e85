"""The Files panel: exporting, and recipes."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Operator, Panel, UILayout

from gesso import api
from gesso.api.calls import local_path
from gesso.api.recipes import recipe_options
from gesso.ui import export
from gesso.ui.inputs import style
from gesso.ui.operators import FileBrowserOperator
from gesso.ui.properties import settings_for
from gesso.ui.sidebar import Sidebar
from gesso_backend.core import recipes, records
from gesso_backend.core.errors import Code, GessoError


def draw_export_button(layout: UILayout, context: Context) -> None:
    """The step after a finished take. The top of the sidebar and an object's context menu offer it."""
    layout.operator(export.GESSO_OT_export.bl_idname, icon="EXPORT")


class GESSO_PT_files(Sidebar, Panel):
    bl_label = "Files"
    bl_order = 91
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        export.draw_export(self.layout, context)
        self.layout.operator(GESSO_OT_export_textures.bl_idname, icon="EXPORT")
        row = self.layout.row(align=True)
        row.operator(GESSO_OT_open_recipe.bl_idname)
        row.operator(GESSO_OT_save_recipe.bl_idname)
        self.layout.operator(GESSO_OT_pin_recipe.bl_idname, icon="PINNED")


def _recipe_file() -> dict[str, object]:
    return {
        "filepath": StringProperty(subtype="FILE_PATH", default="recipe.json", options={"HIDDEN"}),
        "filter_glob": StringProperty(default="*.json", options={"HIDDEN"}),
    }


class GESSO_OT_export_textures(FileBrowserOperator, Operator):
    bl_label = "Export Textures"
    bl_description = "Write the selected objects' maps as files, packed and named for an engine"
    __annotations__ = {
        "directory": StringProperty(subtype="DIR_PATH", options={"HIDDEN"}),
        "preset": EnumProperty(name="For", items=export.engine_items),
        "template": StringProperty(
            name="Names", description="From {name}, {object} and {map}. Empty for the engine's own"
        ),
        "overwrite": BoolProperty(
            name="Overwrite",
            description="Also replace files that are not an earlier export of these materials",
            options={"SKIP_SAVE"},
        ),
    }

    def act(self, context: Context) -> None:
        exported = api.export_textures(
            context.selected_objects, self.directory, self.preset, self.template or None, overwrite=self.overwrite
        )
        self.tell(f"Wrote {len(exported.files)} textures.", exported.notes)


class GESSO_OT_open_recipe(FileBrowserOperator, Operator):
    bl_label = "Open Recipe"
    bl_description = "Fill its tab from a saved recipe"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = _recipe_file()

    def act(self, context: Context) -> None:
        kind = recipes.kind_of(records.read_json(local_path(self.filepath)))
        settings_for(context.scene, kind.kind).refill(recipe_options(self.filepath, kind))
        context.window_manager.gesso_tab = kind.kind


class GESSO_OT_pin_recipe(FileBrowserOperator, Operator):
    bl_label = "Pin a Recipe's Style"
    bl_description = "Use the style, reference and LoRAs of a saved recipe in every tab"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = _recipe_file()

    def act(self, context: Context) -> None:
        kind = recipes.kind_of(records.read_json(local_path(self.filepath)))
        if not style.is_in(kind.definitions()):
            raise GessoError(Code.OPTION, f"A {kind.kind} recipe has no style.")
        style.pin(context.scene, recipe_options(self.filepath, kind), Path(self.filepath).stem)


class GESSO_OT_save_recipe(FileBrowserOperator, Operator):
    bl_label = "Save Recipe"
    bl_description = "Save the settings of the take that is shown, to make other things alike"
    __annotations__ = _recipe_file() | {
        "check_existing": BoolProperty(default=True, options={"HIDDEN"}),
        "owner": StringProperty(options={"HIDDEN", "SKIP_SAVE"}),  # a generated object, for the recipe of its mesh
    }

    def invoke(self, context: Context, event: Event) -> set[str]:
        return super().invoke(context, event) if self._shown(context) else self.execute(context)

    def act(self, context: Context) -> None:
        if not (shown := self._shown(context)):
            raise GessoError(Code.INPUT, "The selected objects show no take.")
        api.save_recipe(shown[-1], bpy.path.ensure_ext(self.filepath, ".json"))

    def _shown(self, context: Context) -> list[api.Take]:
        takes = api.takes(context.scene.objects.get(self.owner) if self.owner else context.selected_objects)
        return [take for take in takes if take.shown and (take.is_object or not self.owner)]
