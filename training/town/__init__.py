"""The starter town model: its data, its training and its scores."""
