"""From a surface and a painter to textures: plan views, denoise them in agreement, bake."""
