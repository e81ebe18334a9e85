"""The Mesh panel."""

from bpy.types import Context, Operator, Panel

from gesso.features.mesh.feature import FEATURE
from gesso.features.mesh.ui.generation import AdvancedSection, ShapeSection, draw_generator
from gesso.features.texture.feature import FEATURE as TEXTURE
from gesso.jobs import scheduler
from gesso.scene.history import object_takes
from gesso.ui.generating import GenerateOperator
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column


class GESSO_OT_generate_mesh(GenerateOperator, Operator):
    feature = FEATURE


class GESSO_OT_retexture(GessoOperator, Operator):
    bl_label = "Retexture"
    bl_description = "Select this mesh and paint it anew, with the Paint panel's settings and prompt, or else its own"

    def act(self, context: Context) -> None:
        obj, settings = object_takes.latest(context.visible_objects, "mesh"), context.scene.gesso
        assert obj
        for other in {obj, *context.selected_objects}:
            other.select_set(other == obj)
        context.view_layer.objects.active = obj
        if not settings.prompt.strip():
            settings.prompt = object_takes.of([obj])[0].recipe["options"]["prompt"]
        TEXTURE.call([obj], None, TEXTURE.inherited([obj], settings.keywords()) | {"takes": None}, wait=False)


class GESSO_PT_mesh(Section, Panel):
    bl_label = "Mesh"
    bl_order = 2

    def draw(self, context: Context) -> None:
        if box := draw_generator(self.layout, context, GESSO_OT_generate_mesh, "triangles"):
            row = box.row()
            row.enabled = not scheduler.any_job_active()
            row.operator(GESSO_OT_retexture.bl_idname, icon="BRUSH_DATA")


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
