"""Generating meshes."""
