"""The Mesh tab."""
