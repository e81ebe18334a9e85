"""The controls that several tabs have: prompts, pictures, the style, and the slider of a repaint."""
