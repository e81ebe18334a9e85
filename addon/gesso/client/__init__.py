"""Starting the backend and talking to it, without bpy, threads or blocking."""
