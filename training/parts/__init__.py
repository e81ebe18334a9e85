"""The recipe of the starter part model."""
