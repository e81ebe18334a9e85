"""The Mesh panel."""

from bpy.types import Context, Operator, Panel

from gesso import api
from gesso.features.mesh.ui.generation import AdvancedSection, Generating, ShapeSection, draw_generator, several
from gesso.jobs import scheduler
from gesso.scene.history import object_takes
from gesso.ui import backend_box
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import Section, Sidebar, draw_option, labelled_column


class GESSO_OT_generate_mesh(Generating, Operator):
    bl_idname, kind = "gesso.generate_mesh", "mesh"
    __annotations__ = several()


class GESSO_OT_retexture(GessoOperator, Operator):
    bl_idname = "gesso.retexture"
    bl_label = "Retexture"
    bl_description = "Select this mesh and paint it anew, with the Paint panel's settings and prompt, or else its own"

    def act(self, context: Context) -> None:
        obj, settings = object_takes.latest(context.visible_objects, "mesh"), context.scene.gesso
        assert obj
        for other in {obj, *context.selected_objects}:
            other.select_set(other == obj)
        context.view_layer.objects.active = obj
        if not settings.prompt.strip():
            settings.prompt = object_takes.takes_of([obj])[0].recipe["options"]["prompt"]
        options = api.filter_part_prompts(obj, settings.keywords())
        options["takes"] = None
        api.texture(obj, wait=False, **options)


class GESSO_PT_mesh(Sidebar, Panel):
    bl_label = "Mesh"
    bl_order = 2
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_box.ready()

    def draw(self, context: Context) -> None:
        if box := draw_generator(self.layout, context, GESSO_OT_generate_mesh, "triangles", "MESH_MONKEY"):
            row = box.row()
            row.enabled = not any(job.active for job in scheduler.jobs)
            row.operator(GESSO_OT_retexture.bl_idname, icon="BRUSH_DATA")


class GESSO_PT_mesh_output(Section, Panel):
    bl_label, bl_parent_id = "Output", "GESSO_PT_mesh"

    def draw(self, context: Context) -> None:
        column = labelled_column(self.layout)
        for name in ("size", "lods", "quads", "collider", "splats"):
            draw_option(column, context.scene.gesso_mesh, name)


class GESSO_PT_mesh_shape(ShapeSection, Panel):
    bl_parent_id = "GESSO_PT_mesh"


class GESSO_PT_mesh_advanced(AdvancedSection, Panel):
    bl_parent_id = "GESSO_PT_mesh"


CLASSES = (
    *(GESSO_OT_generate_mesh, GESSO_OT_retexture),
    *(GESSO_PT_mesh, GESSO_PT_mesh_shape, GESSO_PT_mesh_output, GESSO_PT_mesh_advanced),
)
