"""Painting meshes."""
