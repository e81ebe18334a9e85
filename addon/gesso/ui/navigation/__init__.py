"""The ways to a tool: the sidebar's tabs, and Blender's own menus."""
