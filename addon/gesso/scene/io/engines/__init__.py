"""Writing objects for a game engine, in a Blender whose scene is thrown away afterwards.

`writing.add_to` makes the scene an engine's asset step by step, and then hands it to the exporters in `formats`.
"""
