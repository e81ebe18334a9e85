"""Recipes that train the starter models. Nothing here ships in the extension."""
