"""The Material panel."""
