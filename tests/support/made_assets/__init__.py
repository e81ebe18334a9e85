"""Meshes, pictures and splats with the difficulties of other people's, written to files as theirs are."""

import bpy

from tests.support import scenes
from tests.support.made_assets.meshes import MESHES
from tests.support.made_assets.pictures import PICTURES
from tests.support.made_assets.splats import SPLATS

NAMES = {*MESHES, *PICTURES, *SPLATS}


def write(path):
    """The asset of that file name. A mesh is built in the scene, which it replaces."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name in MESHES:
        scenes.reset()
        MESHES[path.name]()
        bpy.ops.export_scene.gltf(filepath=str(path))
    elif path.name in PICTURES:
        PICTURES[path.name]().save(path)
    else:
        path.write_bytes(SPLATS[path.name]())
