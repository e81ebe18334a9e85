"""Pyramid Discrete Diffusion (Liu et al., ECCV 2024), on ground plans with heights."""
