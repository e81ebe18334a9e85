"""The Town panel."""
