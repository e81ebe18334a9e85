"""Furniture made of parts."""
