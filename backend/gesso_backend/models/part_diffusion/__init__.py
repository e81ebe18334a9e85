"""Masked discrete diffusion over the lines of shape programs."""
