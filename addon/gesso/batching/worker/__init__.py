"""What a background Blender does for a batch: it opens a row, checks it, and makes its file."""
