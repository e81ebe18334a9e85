"""Batches, as their coordinator sees them. It needs no bpy: background Blenders open and write the files."""
