"""The Takes panel, for the paint of the selected objects."""

from bpy.types import Context, Operator, Panel

from gesso import api
from gesso.features.texture import api as texture_api
from gesso.scene.history.takes import Take
from gesso.ui import viewports
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import Sidebar
from gesso.ui.takes_box import GESSO_OT_show_take, draw_takes, take_of_button, take_properties


def painted_takes(context: Context) -> list[Take]:
    return [take for take in api.takes(context.selected_objects) if not take.is_object]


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
        draw_takes(self.layout, takes, finish=GESSO_OT_finish)


class GESSO_OT_finish(GessoOperator, Operator):
    bl_label = "Finish This Draft"
    bl_description = "Paint it again at full quality, keeping its look, with the size and the maps that are set above"
    __annotations__ = take_properties()

    def act(self, context: Context) -> None:
        chosen = context.scene.gesso.keywords()
        output = {name: chosen.get(name) for name in ("size", "density", "detail", "pbr", "normal_map", "occlusion")}
        job = texture_api.finish(*take_of_button(context, self), wait=False, **output)
        if context.area and isinstance(job, api.Job):
            viewports.reveal_when_done(job, context.area)
