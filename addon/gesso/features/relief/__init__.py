"""Turning a picture into a scene in metres, or into a bas-relief."""
