"""Laying a picture on meshes from a camera."""
