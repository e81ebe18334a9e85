"""The recipe of the starter room model."""
