"""Reading and writing each kind of mesh file, in a Blender whose scene is thrown away afterwards.

A painted glTF, USD or FBX file that keeps its format is *patched*: the input is copied, and only its materials,
pictures and, if need be, UVs change. Any other goes through Blender's exporter.
"""
