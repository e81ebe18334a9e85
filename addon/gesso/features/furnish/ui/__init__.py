"""The Furnish panel."""
