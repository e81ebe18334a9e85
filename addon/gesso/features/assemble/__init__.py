"""Furniture made of parts, with live sliders."""
