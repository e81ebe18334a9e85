"""Mesh files, through Blender's own importers and exporters."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import bpy
import numpy as np

from gesso.scene import evaluation, exporting, meshes, targets
from gesso.scene.phrases import listing
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats.files import FORMATS

_USD = (".usd", ".usda", ".usdc", ".usdz")

_READERS: dict[str, Callable[[str], object]] = {
    ".blend": lambda path: bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False),
    **dict.fromkeys((".glb", ".gltf"), lambda path: bpy.ops.import_scene.gltf(filepath=path, disable_bone_shape=True)),
    ".obj": lambda path: bpy.ops.wm.obj_import(filepath=path),
    ".fbx": lambda path: bpy.ops.import_scene.fbx(filepath=path),
    **dict.fromkeys(_USD, lambda path: bpy.ops.wm.usd_import(filepath=path)),
    ".stl": lambda path: bpy.ops.wm.stl_import(filepath=path),
    ".ply": lambda path: bpy.ops.wm.ply_import(filepath=path),
}


def _write_blend(path: str) -> None:
    if bpy.data.filepath:  # else no path is relative to anything
        bpy.ops.file.make_paths_absolute()  # since this file will lie elsewhere
    bpy.ops.wm.save_as_mainfile(filepath=path, copy=True, relative_remap=False)


def _write_gltf(path: str) -> None:
    exporting.move_alpha_into_paint()
    form = "GLB" if path.endswith(".glb") else "GLTF_SEPARATE"
    folder = f"{Path(path).stem}_textures"  # of its own, since many assets have a normal.png
    with tempfile.TemporaryDirectory(prefix="gesso-") as tiles:
        exporting.unpack_images(Path(tiles, Path(path).name), only_tiled=True)  # which the exporter cannot read packed
        bpy.ops.export_scene.gltf(filepath=path, export_apply=True, export_format=form, export_texture_dir=folder)


def _write_obj(path: str) -> None:
    exporting.unpack_images(Path(path))
    exporting.put_painted_uvs_first()
    bpy.ops.wm.obj_export(filepath=path, path_mode="STRIP")


def _write_usd(path: str) -> None:
    with tempfile.TemporaryDirectory(prefix="gesso-") as staging:
        exporting.unpack_images(Path(staging, Path(path).name))
        bpy.ops.wm.usd_export(filepath=path)  # which copies them into a folder beside it


def _write_fbx(path: str) -> None:
    exporting.put_painted_uvs_first()
    bpy.ops.export_scene.fbx(filepath=path, path_mode="COPY", embed_textures=True, add_leaf_bones=False)


_WRITERS: dict[str, Callable[[str], object]] = {
    ".blend": _write_blend,
    **dict.fromkeys((".glb", ".gltf"), _write_gltf),
    ".obj": _write_obj,
    ".fbx": _write_fbx,
    **dict.fromkeys(_USD, _write_usd),
}


def clear() -> None:
    with _quiet():
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def read(path: Path) -> list[bpy.types.Object]:
    """Replace the scene with the file's, and return its visible meshes and instances of them."""
    if not path.is_file():
        raise GessoError(Code.FILE, f"There is no file at {path}.")
    if path.suffix.lower() not in _READERS:
        raise GessoError(
            Code.FILE, f"{path.name} is not a kind of file that Gesso reads.", f"Use {', '.join(_READERS)}."
        )
    try:
        clear()
        with _quiet():
            _READERS[path.suffix.lower()](str(path.absolute()))
    except RuntimeError as error:
        cause = f"{path.name} could not be read, and may be damaged or cut short ({_last_line(error)})."
        raise GessoError(Code.FILE, cause) from error
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    found = [obj for obj in bpy.context.view_layer.objects if obj.visible_get() and targets.meshes_among(obj)]
    if not any(obj.data.polygons or obj.modifiers for obj in targets.meshes_among(found)):
        raise GessoError(Code.FILE, f"{path.name} holds no visible faces, and may be damaged or cut short.")
    return found


def read_as_one(path: Path) -> bpy.types.Object:
    """Replace the scene with one bare mesh of all the file's visible faces."""
    surfaces = [evaluation.read_evaluated(obj, place=place) for obj, place in targets.placed(read(path))[0].items()]
    positions = np.concatenate([surface.positions for surface in surfaces])
    clear()
    mesh = meshes.new_triangle_mesh(path.name, positions, evaluation.joined_vertices(surfaces))
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(path.name, mesh))
    return obj


def keep_only(objects: list[bpy.types.Object]) -> None:
    bpy.data.batch_remove(set(bpy.data.objects) - set(objects))
    bpy.data.orphans_purge(do_recursive=True)
    bpy.context.view_layer.update()  # or Blender 5.3 lists None for each that has gone


def check_writable(path: Path, splats: bool = False) -> None:
    if path.suffix.lower() not in (known := [*FORMATS, ".blend"] if splats else [*_WRITERS]):
        cause = f"{path.name} is not a kind of file that holds {'splats' if splats else 'textures'}."
        raise GessoError(Code.FILE, cause, f"Use {', '.join(known)}.")
    if path.is_dir():
        raise GessoError(Code.FILE, f"{path} is a folder.", "Name a file to write.")
    with _scratch_beside(path):
        pass


def losses(path: Path) -> list[str]:
    """Notes on what of the scene that file cannot hold."""
    names = [
        obj.name
        for obj in bpy.context.scene.objects
        if obj.type == "MESH" and obj.data.shape_keys and any(each.type != "ARMATURE" for each in obj.modifiers)
    ]
    notes = []
    if names and path.suffix.lower() != ".blend":
        notes.append(
            f"Exporting applies the modifiers of {listing(names)}, which can drop shape keys. A .blend keeps both."
        )
    if path.suffix.lower() in (".obj", ".fbx") and any(image.source == "TILED" for image in bpy.data.images):
        notes.append(f"{path.suffix} cannot name UDIM tiles. Use --textures to get them as files.")
    return notes


def write(path: Path) -> None:
    """Write the scene, which some formats alter. The file appears whole or not at all."""
    check_writable(path)
    with _scratch_beside(path) as scratch:
        main = scratch / path.with_suffix(path.suffix.lower()).name
        try:
            with _quiet():
                _WRITERS[main.suffix](str(main))
        except RuntimeError as error:
            raise GessoError(Code.FILE, f"{path.name} could not be written ({_last_line(error)}).") from error
        for sidecar in [file for file in scratch.rglob("*") if file.is_file() and file != main]:
            target = path.parent / sidecar.relative_to(scratch)
            target.parent.mkdir(exist_ok=True)
            sidecar.replace(target)
        main.replace(path)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gesso-", dir=path.parent) as scratch:
            yield Path(scratch).absolute()
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} could not be written ({error.strerror}).") from error


def _last_line(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ").strip(" .")[:200] if lines else "no reason given"


@contextmanager
def _quiet() -> Iterator[None]:
    """Importers chatter from C as well as from Python, so the descriptors themselves are redirected."""
    streams = sys.stdout, sys.stderr
    for stream in streams:
        stream.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with Path(os.devnull).open("w", encoding="utf-8") as sink, redirect_stdout(sink), redirect_stderr(sink):
        try:
            for descriptor in saved:
                os.dup2(sink.fileno(), descriptor)
            yield
        finally:
            for stream in streams:
                stream.flush()
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)
