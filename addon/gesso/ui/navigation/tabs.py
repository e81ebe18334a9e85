"""The top of the sidebar: the tabs, then one row for a job's progress or else the next step."""

import math

from bpy.props import EnumProperty
from bpy.types import Context, Panel, UILayout, WindowManager

from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.ui import backend_box, status
from gesso.ui.inputs import style
from gesso.ui.properties import menu_number
from gesso.ui.sidebar import Sidebar, Tab, current_tab, region_width

_TAB_WIDTH, _MARGINS = 56, 45  # pixels, at an interface scale of 1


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
    """In as few rows as leave their names readable."""
    tabs, column = in_order(), layout.column(align=True)
    rows = math.ceil(len(tabs) / max((region_width() - _MARGINS) // _TAB_WIDTH, 1))
    for first in range(0, len(tabs), length := math.ceil(len(tabs) / rows)):
        row = column.row(align=True)
        for each in tabs[first : first + length]:
            row.prop_enum(context.window_manager, "gesso_tab", each.tab)
