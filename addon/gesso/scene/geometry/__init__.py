"""Blender's meshes and their UV maps."""
