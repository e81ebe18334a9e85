"""Generating, importing, editing and exporting Gaussian splats."""
