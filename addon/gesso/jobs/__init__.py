"""Jobs on Blender's side: their stages, and the timer that moves them on."""
