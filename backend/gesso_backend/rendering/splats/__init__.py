"""Gaussian splats in torch, and a differentiable renderer of them."""
