"""The recipe for the starter painter, a small Stable Diffusion with a depth ControlNet. See docs/starter.md."""
