"""Wavefront OBJ."""

import itertools
import shutil
from pathlib import Path

import bpy

from gesso.scene.io.exporting import export_scene, principled, rebaking
from gesso.scene.io.formats.common import COPYRIGHT, Imported, Target
from gesso_backend.core import disk


def read(path: Path) -> Imported:
    bpy.ops.wm.obj_import(filepath=str(path), import_vertex_groups=True)
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        heading = [line[1:].strip() for line in itertools.takewhile(lambda line: line.startswith("#"), file)]
        file.seek(0)
        libraries = [line.strip()[7:].strip(' "') for line in file if line.lstrip().startswith("mtllib")]
    if notice := [line for line in heading if any(word in line.lower() for word in ("copyright", "(c)", "©", "licen"))]:
        bpy.context.scene[COPYRIGHT] = "\n".join(notice).encode(errors="replace").decode()
    return Imported([path.with_suffix(".mtl"), *(path.parent / name for name in libraries)])


def export(target: Target) -> list[str]:
    notes = principled.convert_all(keep_unlit=False) + rebaking.move_all_onto_paint()
    principled.connect_images_directly()
    if export_scene.has_several_uv_maps():
        rebaking.put_painted_uvs_first()
    export_scene.unpack_images(textures := target.work / target.textures.name)
    # Blender also reads the .mtl that has the output's own name, and would take a material of the same name from it.
    for material in [material for material in bpy.data.materials if target.number and not material.library]:
        material.name += target.number
    shown = [obj for obj in bpy.context.scene.objects if obj.type == "MESH"]
    bpy.ops.wm.obj_export(
        filepath=str(file := target.work / target.file.name),
        path_mode="RELATIVE",
        export_colors=True,
        export_vertex_groups=not any(obj.find_armature() for obj in shown),  # which are an OBJ's own groups
    )
    disk.require_complete(target.work)
    with target.file.open("wb") as whole, file.open("rb") as exported:
        whole.writelines(f"# {line}\n".encode() for line in str(bpy.context.scene.get(COPYRIGHT, "")).splitlines())
        shutil.copyfileobj(exported, whole)
    for sidecar in filter(Path.exists, (file.with_suffix(".mtl"), textures)):
        sidecar.rename(target.file.with_name(sidecar.name))
    return notes
