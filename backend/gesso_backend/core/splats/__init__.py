"""Gaussian splats as arrays: their geometry, their files, and edits that need no renderer."""
