"""The Splats tab: generating, converting and editing."""

from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Context, Operator, Panel, UILayout

from gesso.features.mesh.feature import FEATURE as MESH
from gesso.features.mesh.ui.generation import AdvancedSection, GeneratorPanel, ShapeSection
from gesso.features.splats import api
from gesso.features.splats.feature import FEATURE
from gesso.features.splats.ui import file_menus
from gesso.jobs import scheduler
from gesso.jobs.job import Result
from gesso.scene import targets
from gesso.scene.splats import data, objects
from gesso.ui.generating import GenerateOperator
from gesso.ui.inputs import style
from gesso.ui.operators import PolledOperator
from gesso.ui.properties import settings_for
from gesso.ui.sidebar import Section, Sidebar, backend_is_ready, current_tab, draw_option, labelled_column
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.mesh.spec import GenerationOptions


class GESSO_OT_generate_splats(GenerateOperator, Operator):
    feature = FEATURE


class _Converting(GenerateOperator):
    bl_options = {"INTERNAL"}

    @classmethod
    def job_options(cls, context: Context) -> Any:
        """For the selection. The prompt and what goes with it are left out."""
        if not context.selected_objects:
            raise GessoError(Code.INPUT, "Nothing is selected.")
        settings = settings_for(context.scene, cls.feature.kind.name)
        unused = {*GenerationOptions.definitions(), "splats"} - {"seed"}
        own = {name: value for name, value in settings.keywords().items() if name not in unused}
        return settings.options(source=[obj.name for obj in context.selected_objects], **own)


class GESSO_OT_to_splats(_Converting, Operator):
    bl_label, feature = "Meshes to Splats", FEATURE
    tooltips = "Add splats that look like the selected meshes", ""


class GESSO_OT_to_mesh(_Converting, Operator):
    bl_label, feature = "Splats to Mesh", MESH
    tooltips = "Add a closed, textured mesh of the selected splats, with the Mesh tab's output settings", ""


class _Editing(PolledOperator):
    @classmethod
    def require(cls, context: Context) -> None:
        objects.among(context.selected_objects)

    def act(self: Operator, context: Context) -> None:
        self.tell(" ".join(self.edit(context.selected_objects, context.scene.gesso_splats).notes), [])


class GESSO_OT_add_crop_box(_Editing, Operator):
    bl_label = "Add a Box"
    bl_description = "Add a box around most of the selected splats, to move and scale before cropping"
    bl_options = {"INTERNAL", "UNDO"}

    def act(self, context: Context) -> None:
        splats = objects.gathered(objects.among(context.selected_objects), np.eye(4))
        low, high = np.quantile(splats.means, (0.05, 0.95), 0)
        box = context.scene.gesso_splats.box = bpy.data.objects.new("Crop Box", None)
        box.empty_display_type, box.show_in_front = "CUBE", True
        box.location, box.scale = (low + high) / 2, np.maximum(0.6 * (high - low), 1e-3)
        targets.link(box)


class GESSO_OT_crop_splats(_Editing, Operator):
    bl_label = "Crop"
    bl_description = "Make a copy with only the splats on this side of the box, and hide the original"
    __annotations__ = {"outside": BoolProperty(options={"HIDDEN", "SKIP_SAVE"})}

    @classmethod
    def require(cls, context: Context) -> None:
        super().require(context)
        if not context.scene.gesso_splats.box:
            raise GessoError(Code.INPUT, "There is no box to crop to.", "Add one, or choose any object.")

    def edit(self, selected: Any, settings: Any) -> Result:
        return api.crop_splats(selected, settings.box, outside=self.outside)


class GESSO_OT_remove_floaters(_Editing, Operator):
    bl_label = "Remove Floaters"
    bl_description = "Make a copy without the small clumps that hang in the air, and hide the original"

    def edit(self, selected: Any, settings: Any) -> Result:
        return api.remove_floaters(selected)


class GESSO_OT_thin_splats(_Editing, Operator):
    bl_label = "Thin"
    bl_description = "Make a copy with at most this many splats, by merging neighbours, and hide the original"

    def edit(self, selected: Any, settings: Any) -> Result:
        return api.thin_splats(selected, settings.budget)


class GESSO_PT_splats(GeneratorPanel, Panel):
    bl_label, operator, budget = "Splats", GESSO_OT_generate_splats, "count"
    tooltip = "Generate, convert, edit and export Gaussian splats"

    @classmethod
    def poll(cls, context: Context) -> bool:
        """Importing and editing need no backend."""
        return current_tab(context) is cls

    @classmethod
    def draw_export_button(cls, row: UILayout, context: Context) -> None:
        row.operator(file_menus.GESSO_OT_export_splats.bl_idname, icon="EXPORT")

    def draw(self, context: Context) -> None:
        if backend_is_ready():
            super().draw(context)
        row = self.layout.row(align=True)
        row.operator(file_menus.GESSO_OT_import_splats.bl_idname, text="Import", icon="IMPORT")
        row.operator(file_menus.GESSO_OT_export_splats.bl_idname, text="Export", icon="EXPORT")


class GESSO_PT_splats_convert(Section, Panel):
    bl_label, bl_parent_id = "Convert", "GESSO_PT_splats"

    def draw(self, context: Context) -> None:
        column = labelled_column(self.layout)
        for name in ("iterations", "light"):
            draw_option(column, context.scene.gesso_splats, name)
        buttons = self.layout.column()
        buttons.enabled = not scheduler.any_job_active()
        buttons.operator(GESSO_OT_to_splats.bl_idname, icon="OUTLINER_OB_POINTCLOUD")
        buttons.operator(GESSO_OT_to_mesh.bl_idname, icon="OUTLINER_OB_MESH")


class GESSO_PT_splats_edit(Sidebar, Panel):
    bl_label, bl_parent_id = "Edit", "GESSO_PT_splats"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso_splats
        count = sum(data.count(obj) for obj in context.selected_objects if data.holds(obj))
        layout.label(text=f"{count:,} splats are selected" if count else "Select some splats", icon="INFO")
        layout.operator(GESSO_OT_remove_floaters.bl_idname)
        row = layout.split(factor=0.6, align=True)
        row.prop(settings, "budget", text="")
        row.operator(GESSO_OT_thin_splats.bl_idname)
        column = layout.column(align=True)
        row = column.row(align=True)
        row.prop(settings, "box", text="", placeholder="Box to crop to")
        row.operator(GESSO_OT_add_crop_box.bl_idname, text="", icon="ADD")
        row = column.row(align=True)
        row.operator(GESSO_OT_crop_splats.bl_idname, text="Keep Inside")
        row.operator(GESSO_OT_crop_splats.bl_idname, text="Keep Outside").outside = True


class GESSO_PT_splats_style(style.StyleSection, Panel):
    bl_parent_id = "GESSO_PT_splats"


class GESSO_PT_splats_shape(ShapeSection, Panel):
    bl_parent_id = "GESSO_PT_splats"


class GESSO_PT_splats_advanced(AdvancedSection, Panel):
    bl_parent_id = "GESSO_PT_splats"
