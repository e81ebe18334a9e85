"""The Splats panel."""
