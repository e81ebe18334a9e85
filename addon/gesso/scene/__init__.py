"""Blender's data to arrays and back. Nothing here keeps a reference to it between calls."""
