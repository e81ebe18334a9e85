"""What Gesso's panels share."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar

import blf
import bpy
from bpy.types import Context, UILayout

from gesso.client.process import interpreter
from gesso.ui.properties import OptionSettings, switch_for
from gesso_backend.core.errors import GessoError

DIALOG_WIDTH = 440
_MARGINS, _ICON_WIDTH = 68, 24  # at an interface scale of 1. The first is of the region's tabs and of a box
_TAB_PADDING, _TAB_MARGINS = 10, 45
# An option's label, and what stands for its value while that is left to Gesso.
_AUTOMATIC = {"seed": ("Seed", "Random"), "negative_prompt": ("Avoid", "The Usual Faults")}


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Gesso"


class Tab(Sidebar):
    """A panel that shows while its tab is chosen."""

    bl_label: str
    bl_options = {"HIDE_HEADER"}
    bl_parent_id = "GESSO_PT_tabs"
    tab: ClassVar[str]  # its name, which for a feature is its kind's
    tooltip = ""
    icon = "NONE"
    prompt = "prompt"  # the one of its `inputs` that the history fills
    by_name: ClassVar[dict[str, type["Tab"]]] = {}

    def __init_subclass__(cls) -> None:
        if "tab" in vars(cls):
            Tab.by_name[cls.tab] = cls

    @classmethod
    def poll(cls, context: Context) -> bool:
        return current_tab(context) is cls and backend_is_ready()

    @classmethod
    def inputs(cls, context: Context) -> Any:
        """The settings that hold its prompt, its pictures and its style, if it has any."""
        return None

    @classmethod
    def invitation(cls, context: Context) -> str:
        """What a job still needs from the user, in a few words."""
        return ""

    @classmethod
    def draw_next_step(cls, row: UILayout, context: Context) -> None:
        """One label or button, in the row that shows a job's progress while there is one."""
        raise NotImplementedError


class Section(Sidebar):
    """A panel that starts closed, and shows once the backend is ready."""

    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_is_ready()


def current_tab(context: Context) -> type[Tab]:
    return Tab.by_name[context.window_manager.gesso_tab]


def tab_rows() -> int:
    """As few as leave the tabs' names readable."""
    widest = max(text_width(each.bl_label) for each in Tab.by_name.values()) + _TAB_PADDING
    return math.ceil(len(Tab.by_name) / max((region_width() - _TAB_MARGINS) // widest, 1))


def labelled_column(layout: UILayout, heading: str = "") -> UILayout:
    column = layout.column(heading=heading)
    column.use_property_split, column.use_property_decorate = True, False
    return column


def labelled_row(layout: UILayout, label: str) -> UILayout:
    """It lines up with the properties of a `labelled_column`."""
    split = layout.split(factor=0.4)
    split.use_property_split = False
    left = split.row()
    left.alignment = "RIGHT"
    left.label(text=label)
    return split.row(align=True)


def draw_option(layout: UILayout, settings: OptionSettings, name: str) -> None:
    option, switch = settings.options.definitions()[name], switch_for(name)
    if option.default is not None:
        layout.prop(settings, name)
        return
    label, automatic = _AUTOMATIC.get(name, (option.label, "Automatic"))
    row = labelled_row(layout, label)
    if getattr(settings, switch):
        row.prop(settings, name, text="", slider=bool(option.limits and option.limits[1] == 1))
        row.prop(settings, switch, text="", icon="X", invert_checkbox=True)
    elif name in settings.switch_labels:
        row.prop(settings, switch, text=settings.switch_labels[name])
    else:
        row.prop(settings, switch, text=automatic, toggle=True)


def region_width() -> float:
    """At an interface scale of 1."""
    return bpy.context.region.width / bpy.context.preferences.system.ui_scale


def text_width(text: str) -> float:
    """At an interface scale of 1."""
    blf.size(0, bpy.context.preferences.ui_styles[0].widget.points)
    return blf.dimensions(0, text)[0]


def paragraph(layout: UILayout, text: str, icon: str = "BLANK1", width: float | None = None, margin: int = 0) -> None:
    """`width` is a dialog's; elsewhere it is the region's. `margin` is what other things in the row take."""
    room = (width - 20 if width else region_width() - _MARGINS - margin) - (0 if icon == "NONE" else _ICON_WIDTH)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(wrapped(text, room)):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def wrapped(text: str, room: float) -> Iterator[str]:
    """Lines that fit at an interface scale of 1. A word that is too long for one, or Japanese, breaks anywhere."""

    def fits(line: str) -> bool:
        return text_width(line.rstrip()) <= room

    line = ""
    for word in re.findall(r"\S+ ?", " ".join(text.split())):
        for piece in [word] if fits(word) else word:
            if line and not fits(line + piece):
                yield line.rstrip()
                line = ""
            line += piece
    if line:
        yield line


def backend_is_ready() -> bool:
    with suppress(GessoError):
        return bool(interpreter())
    return False
