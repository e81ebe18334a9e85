"""The Splats panel, and splats in the File menu."""
