"""Generating, extending and redoing towns."""
