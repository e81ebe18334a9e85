"""Denoising views so that they agree."""
