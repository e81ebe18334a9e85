"""Sentences in a panel, where a label would cut them off."""

import textwrap

import bpy
from bpy.types import UILayout

DIALOG_WIDTH = 440
_CHARACTER_WIDTH = 5.9  # at an interface scale of 1, on the wide side of the mean
_MARGINS = 72  # the tabs, the box and the icon


def paragraph(layout: UILayout, text: str, icon: str = "BLANK1", width: float | None = None, margin: int = 0) -> None:
    """`width` is a dialog's; elsewhere it is the region's. `margin` is what other things in the row take."""
    region = bpy.context.region
    room = width - 30 if width else region.width / bpy.context.preferences.system.ui_scale - _MARGINS - margin
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(room / _CHARACTER_WIDTH), 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)
