"""The Splats tab, and splats in Blender's menus."""
