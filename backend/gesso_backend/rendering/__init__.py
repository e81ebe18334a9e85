"""Cameras and rasterising, in torch, for any device."""
