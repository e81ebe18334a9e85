"""Furnishing a room."""
