"""The Mesh tab."""

from bpy.types import Context, Operator, Panel, UILayout

from gesso.features.mesh.feature import FEATURE
from gesso.features.mesh.ui.generation import AdvancedSection, GeneratorPanel, ShapeSection
from gesso.features.texture.feature import FEATURE as TEXTURE
from gesso.jobs import scheduler
from gesso.scene.history import object_takes
from gesso.ui import takes_box
from gesso.ui.generating import GenerateOperator
from gesso.ui.inputs import style
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column


class GESSO_OT_generate_mesh(GenerateOperator, Operator):
    feature = FEATURE


class GESSO_OT_retexture(GessoOperator, Operator):
    bl_label = "Retexture"
    bl_description = "Select this mesh and paint it anew, with the Paint tab's settings and prompt, or else its own"

    def act(self, context: Context) -> None:
        obj, settings = object_takes.latest(context.visible_objects, "mesh"), context.scene.gesso
        assert obj
        takes_box.select_alone(context, obj)
        if not settings.prompt.strip():
            settings.prompt = object_takes.of([obj])[0].recipe["options"]["prompt"]
        TEXTURE.call([obj], None, TEXTURE.inherited([obj], settings.keywords()) | {"takes": None}, wait=False)
        context.window_manager.gesso_tab = TEXTURE.kind.name


class GESSO_PT_mesh(GeneratorPanel, Panel):
    bl_label, operator, budget = "Mesh", GESSO_OT_generate_mesh, "triangles"
    tooltip = "Make a textured mesh from a prompt, pictures or a sketch"

    def draw_takes(self, layout: UILayout, context: Context) -> None:
        takes, owner = takes_box.of_current_tab(context)
        takes_box.draw_takes(layout, takes, owner)
        if takes:
            row = layout.row()
            row.enabled = not scheduler.any_job_active()
            row.operator(GESSO_OT_retexture.bl_idname, icon="BRUSH_DATA")


class GESSO_PT_mesh_style(style.StyleSection, Panel):
    bl_parent_id = "GESSO_PT_mesh"


class GESSO_PT_mesh_shape(ShapeSection, Panel):
    bl_parent_id = "GESSO_PT_mesh"


class GESSO_PT_mesh_output(Section, Panel):
    bl_label, bl_parent_id = "Output", "GESSO_PT_mesh"

    def draw(self, context: Context) -> None:
        column = labelled_column(self.layout)
        for name in ("size", "lods", "quads", "collider", "splats"):
            draw_option(column, context.scene.gesso_mesh, name)


class GESSO_PT_mesh_advanced(AdvancedSection, Panel):
    bl_parent_id = "GESSO_PT_mesh"
