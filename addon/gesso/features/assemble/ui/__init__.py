"""The Parts panel."""
