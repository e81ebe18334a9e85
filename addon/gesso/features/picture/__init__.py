"""Drawing an object, to look at and to generate a mesh from."""
