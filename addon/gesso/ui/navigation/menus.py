"""Gesso in the Add menu, and in an object's context menu. A feature may append to either."""

from functools import partial
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.api.feature import features
from gesso.ui import files_panel, takes_box
from gesso.ui.navigation import tabs
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import Sidebar, Tab

_LAYOUT_SECONDS, _TRIES = 0.05, 40


class GESSO_MT_add(Menu):
    bl_label = "Gesso"

    def draw(self, context: Context) -> None:
        _draw_tools(self.layout, edit=False)


class GESSO_MT_object(Menu):
    bl_label = "Gesso"

    def draw(self, context: Context) -> None:
        _draw_tools(self.layout, edit=True)
        self.layout.separator()
        self.layout.operator(takes_box.GESSO_OT_flip_takes.bl_idname, icon="UV_SYNC_SELECT")
        files_panel.draw_export_button(self.layout, context)


def _draw_tools(layout: UILayout, edit: bool) -> None:
    """Those that change the selected objects, or else those that add something."""
    layout.operator_context = "INVOKE_DEFAULT"
    for each in tabs.in_order():
        if (feature := features().get(each.tab)) and feature.kind.edits_input == edit:
            layout.operator(GESSO_OT_open_tab.bl_idname, text=f"{each.bl_label}...", icon=each.icon).tab = each.tab


class GESSO_OT_open_tab(GessoOperator, Operator):
    bl_label = "Open Gesso"
    __annotations__ = {"tab": StringProperty()}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return Tab.by_name[properties.tab].tooltip

    def act(self, context: Context) -> None:
        context.window_manager.gesso_tab = self.tab
        reveal_sidebar(context)


def reveal_sidebar(context: Context) -> None:
    if context.area and context.area.type == "VIEW_3D":
        context.area.spaces.active.show_region_ui = True
        _choose_category(context.area.as_pointer(), _TRIES)


def _choose_category(address: int, tries: int) -> None:
    """A sidebar has no categories until it has been drawn."""
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    for region in (region for area in areas if area.as_pointer() == address for region in area.regions):
        if region.type != "UI":
            continue
        if not region.is_property_readonly("active_panel_category"):
            region.active_panel_category = Sidebar.bl_category
            region.tag_redraw()
        elif tries:
            bpy.app.timers.register(partial(_choose_category, address, tries - 1), first_interval=_LAYOUT_SECONDS)


def _offer_add(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.menu(GESSO_MT_add.__name__, icon="SHADERFX")


def _offer_object(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.menu(GESSO_MT_object.__name__, icon="SHADERFX")


def register() -> None:
    bpy.types.VIEW3D_MT_add.append(_offer_add)
    bpy.types.VIEW3D_MT_object_context_menu.append(_offer_object)


def unregister() -> None:
    bpy.types.VIEW3D_MT_add.remove(_offer_add)
    bpy.types.VIEW3D_MT_object_context_menu.remove(_offer_object)
