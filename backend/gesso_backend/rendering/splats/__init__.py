"""Gaussian splats in torch: rendering, fitting them to a mesh, and making a mesh of them."""
