"""From a surface and an image model to textures: plan views, denoise them in agreement, bake."""
