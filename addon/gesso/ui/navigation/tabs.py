"""The top of the sidebar: the tabs, then one row for a job's progress or else the next step."""

import numpy as np
from bpy.props import EnumProperty
from bpy.types import Context, Panel, UILayout, WindowManager

from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.ui import backend_box, status
from gesso.ui.inputs import style
from gesso.ui.properties import menu_number
from gesso.ui.sidebar import Sidebar, Tab, current_tab, tab_rows


def in_order() -> list[type[Tab]]:
    """As the features are listed, then those of no feature."""
    return [Tab.by_name[name] for name in dict.fromkeys([*features(), *Tab.by_name]) if name in Tab.by_name]


def register() -> None:
    """On the window manager, so that an undo does not change the tab."""
    items = [(each.tab, each.bl_label, each.tooltip, menu_number(each.tab)) for each in in_order()]
    WindowManager.gesso_tab = EnumProperty(name="Tool", items=items, default=items[0][0], options=set())


def unregister() -> None:
    del WindowManager.gesso_tab


class GESSO_PT_tabs(Sidebar, Panel):
    bl_label = "Gesso"

    def draw_header_preset(self, context: Context) -> None:
        backend_box.draw_free_gpu(self.layout)

    def draw(self, context: Context) -> None:
        layout = self.layout
        _draw_tabs(layout, context)
        if backend_box.draw_needs(layout) and not any(job.steps for job in scheduler.jobs):
            return
        row = layout.row(align=True)
        row.scale_y = 1.4
        if not status.draw_progress(row):
            current_tab(context).draw_next_step(row, context)
            status.draw_notes_button(row, context)
        status.draw_failures(layout)
        style.draw_pin(layout, context)


def _draw_tabs(layout: UILayout, context: Context) -> None:
    column = layout.column(align=True)
    for names in np.array_split([each.tab for each in in_order()], tab_rows()):
        row = column.row(align=True)
        for name in names.tolist():
            row.prop_enum(context.window_manager, "gesso_tab", name)
