"""Making tileable materials, and putting them on meshes."""
