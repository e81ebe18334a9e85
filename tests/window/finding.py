"""Finding a button by name. Blender tells no script where one is, so it is drawn with a magenta icon and looked for.

So a button is found only if it is on the screen and enabled.
"""

import os
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Panel, UILayout, bpy_struct

MARKER = "COLORSET_20_VEC"  # an icon whose colours come from the theme
FOLDER = Path(os.environ["BLENDER_USER_RESOURCES"])

wanted = None
marked = set()  # the operators and menus that have answered to it


def screen():
    """(rows, columns, 3), from the XWD file in which Xvfb keeps its screen."""
    data = np.fromfile(FOLDER / "Xvfb_screen0", np.uint8)
    header = data[:100].view(">u4")
    width, height = int(header[4]), int(header[5])
    return data[-4 * width * height :].reshape(height, width, 4)[..., 2::-1]


def marked_pixels():
    red, green, blue = screen().transpose(2, 0, 1)
    return (red > 235) & (green < 25) & (blue > 235)


def centres(pixels):
    """Of each marker, as (x, y) from the top left, in reading order."""

    def runs(flags):
        found = np.flatnonzero(flags)
        return [run for run in np.split(found, np.flatnonzero(np.diff(found) > 3) + 1) if len(run) > 5]

    return [(int(xs.mean()), int(ys.mean())) for ys in runs(pixels.any(1)) for xs in runs(pixels[ys].any(0))]


def _names(kind, arguments, looks):
    """What a button answers to: its text, its placeholder, its label, or the name of its property."""
    yield from ((looks.get("text") or "").strip(), looks.get("placeholder"))
    if kind == "operator" and arguments[0].startswith("gesso."):
        yield looks.get("text") or getattr(bpy.ops.gesso, arguments[0].removeprefix("gesso.")).get_rna_type().name
    elif kind in ("menu", "popover"):
        yield getattr(getattr(bpy.types, arguments[0], None), "bl_label", None)
    elif kind in ("prop", "prop_enum"):
        yield arguments[-1]


def _marking(layout, name):
    function = bpy_struct.__getattribute__(layout, name)
    if not wanted or name not in ("operator", "menu", "popover", "prop", "prop_enum", "label"):
        return function

    def draw(*arguments, **looks):
        if (name != "label" and not arguments) or wanted not in _names(name, arguments, looks):
            return function(*arguments, **looks)
        if name in ("operator", "menu", "popover"):
            marked.add(arguments[0])
        if name == "prop" and arguments[0].bl_rna.properties[arguments[1]].type in ("INT", "FLOAT"):
            (row := layout.row()).label(icon=MARKER)  # since a number's field shows no icon
            return bpy_struct.__getattribute__(row, name)(*arguments, **looks)
        return function(*arguments, **looks | {"icon": MARKER})

    return draw


def _mark_header(panel, context):
    if wanted == f"> {panel.bl_label}":
        panel.layout.label(icon=MARKER)


def install():
    colours = bpy.context.preferences.themes[0].bone_color_sets[19]
    colours.normal = colours.select = colours.active = 1, 0, 1
    UILayout.__getattribute__ = _marking
    for panel in Panel.__subclasses__():
        if panel.__name__.startswith("GESSO_PT_") and "DEFAULT_CLOSED" in getattr(panel, "bl_options", ()):
            bpy.utils.unregister_class(panel)
            panel.draw_header = _mark_header
            bpy.utils.register_class(panel)
