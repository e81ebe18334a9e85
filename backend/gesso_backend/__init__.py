"""Gesso's inference backend: a process of its own that never imports bpy."""
