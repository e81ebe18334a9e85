"""TRELLIS.2 (Xiang et al., 2025). It has the layers, the sampler and the structure decoder of TRELLIS."""
