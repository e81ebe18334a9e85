"""TRELLIS (Xiang et al., 2024) in plain PyTorch. Attributes are named as the official checkpoints name them."""
