"""What Gesso's panels share."""

import textwrap
from contextlib import suppress

import bpy
from bpy.types import Context, UILayout

from gesso.client.process import interpreter
from gesso.ui.properties import OptionSettings, switch_for
from gesso_backend.core.errors import GessoError

DIALOG_WIDTH = 440
_CHARACTER_WIDTH = 5.9  # at an interface scale of 1, on the wide side of the mean
_MARGINS = 72  # the tabs, the box and the icon


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Gesso"


class Section(Sidebar):
    """A panel that starts closed, and shows once the backend is ready."""

    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_is_ready()


def labelled_column(layout: UILayout, heading: str = "") -> UILayout:
    column = layout.column(heading=heading)
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_option(layout: UILayout, settings: OptionSettings, name: str) -> None:
    option = settings.options.definitions()[name]
    if option.default is not None:
        layout.prop(settings, name)
        return
    row = layout.row(heading=option.label.removesuffix(" prompt"))
    if getattr(settings, switch_for(name)):
        row.prop(settings, switch_for(name), text="")
        is_share = name in settings.switch_labels and bool(option.limits and option.limits[1] == 1)
        row.prop(settings, name, text="", slider=is_share)
    else:
        label = settings.switch_labels.get(name, "Fixed" if name == "seed" else "Custom")
        row.prop(settings, switch_for(name), text=label)


def paragraph(layout: UILayout, text: str, icon: str = "BLANK1", width: float | None = None, margin: int = 0) -> None:
    """`width` is a dialog's; elsewhere it is the region's. `margin` is what other things in the row take."""
    region = bpy.context.region
    room = width - 30 if width else region.width / bpy.context.preferences.system.ui_scale - _MARGINS - margin
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(room / _CHARACTER_WIDTH), 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)


def backend_is_ready() -> bool:
    with suppress(GessoError):
        return bool(interpreter())
    return False
