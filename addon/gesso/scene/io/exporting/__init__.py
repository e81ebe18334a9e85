"""Preparing the scene and its materials for a file of any format."""
