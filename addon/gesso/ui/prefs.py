"""Gesso's entry in Blender's preferences."""

from typing import Any

import bpy

EXTENSION = "gesso"  # set on registering


def preferences() -> Any:
    """None while Gesso is registered by a script, not enabled as an extension."""
    addon = bpy.context.preferences.addons.get(EXTENSION)
    return addon.preferences if addon else None
