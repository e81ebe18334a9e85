"""Sentences in a panel, where a label would cut them off."""

import textwrap

import bpy
from bpy.types import UILayout

_CHARACTER_WIDTH = 5.9  # at an interface scale of 1, on the wide side of the mean
_MARGINS = 72  # the tabs, the box and the icon


def paragraph(layout: UILayout, text: str, icon: str = "BLANK1") -> None:
    room = bpy.context.region.width / bpy.context.preferences.system.ui_scale - _MARGINS
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(room / _CHARACTER_WIDTH), 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)
