"""Shape programs: furniture as named boxes. Blender runs them as sliders move, so they need only numpy."""
