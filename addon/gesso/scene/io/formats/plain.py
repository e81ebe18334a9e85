"""STL and PLY, which hold a mesh and no material."""

from pathlib import Path

import bpy

from gesso.scene.io.formats.common import Imported


def read(path: Path) -> Imported:
    importer = bpy.ops.wm.stl_import if path.suffix.lower() == ".stl" else bpy.ops.wm.ply_import
    importer(filepath=str(path))
    return Imported()
