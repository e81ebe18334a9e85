"""Gaussian splats in the scene."""
