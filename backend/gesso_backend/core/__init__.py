"""What Blender and the backend both use. It needs numpy alone."""
