"""The Project panel, and its picture over the viewport."""
