"""The recipe for the starter image model, a small Stable Diffusion with a depth ControlNet. See docs/starter.md."""
