"""Cameras, rasterising and points on a surface, in torch, for any device."""
