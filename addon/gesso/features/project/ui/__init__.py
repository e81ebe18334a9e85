"""The Project tab, and its picture over the viewport."""
