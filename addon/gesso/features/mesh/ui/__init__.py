"""The Mesh panel."""
