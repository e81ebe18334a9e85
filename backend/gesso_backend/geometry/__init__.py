"""Meshes, points on them, contouring and remeshing."""
