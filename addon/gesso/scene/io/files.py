"""Opening a mesh file as the scene, and writing the scene as one."""

import gc
import glob
import importlib
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from gesso.scene import targets
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.io.exporting import export_scene, losses
from gesso.scene.io.formats.common import CannotPatch, Imported, Target
from gesso.scene.io.outputs import Asset, Outputs
from gesso.scene.io.quiet import quiet
from gesso_backend.core import disk, gltf
from gesso_backend.core.data import PICTURE_SUFFIXES
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import files as splat_files


@dataclass(frozen=True)
class _Format:
    """With the modules that read, export and patch it. They load when needed, since their libraries are large."""

    name: str
    reading: str
    exporting: str = ""
    patching: str = ""


_GLTF = _Format("glTF", "gltf_reading", "gltf_writing", "gltf_patching")
_USD = _Format("USD", "usd", "usd", "usd_patching")
_BLEND = _Format("Blender", "blend", "blend")
_FORMATS = {
    ".blend": _BLEND,
    **dict.fromkeys((".glb", ".gltf"), _GLTF),
    ".obj": _Format("OBJ", "obj", "obj"),
    ".fbx": _Format("FBX", "fbx", "fbx", "fbx_patching"),
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), _USD),
    ".stl": _Format("STL", "plain"),
    ".ply": _Format("PLY", "plain"),
}
_SIDECARS = {".gltf": [".bin"], ".obj": [".mtl"], ".usd": [], ".usda": [], ".usdc": []}  # besides their textures


@dataclass(frozen=True)
class InputFile:
    path: Path
    objects: list[Object]  # its visible meshes, and instances of them
    unpaintable: list[Object]  # its visible curves and text
    files: list[Path]  # itself, and all that it refers to
    not_imported: list[str]
    sha256: str | None

    def on_not_imported(self) -> list[str]:
        """A note, for an output that Blender writes anew."""
        return [f"These may not have been carried over: {', '.join(self.not_imported)}."] if self.not_imported else []


class Output(NamedTuple):
    outputs: Outputs
    path: Path
    painted: InputFile | None = None  # the file that the scene is, but for its paint
    name: str = ""  # for its objects, in a file that is patched
    folder: Path | None = None  # where the file will lie in the end, if that is not where it is written


def clear() -> None:
    with quiet():
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def open_input(path: Path, needs_faces: bool = True) -> InputFile:
    """Replace the scene with the file's."""
    if not path.is_file():
        raise GessoError(Code.FILE, f"There is no file at {path}.")
    if not (format_ := _FORMATS.get(path.suffix.lower())):
        raise GessoError(
            Code.FILE, f"{path.name} is not a kind of file that Gesso reads.", f"Use {', '.join(_FORMATS)}."
        )
    require_support(path.suffix)
    path, digest = path.absolute(), disk.sha256(path)
    clear()
    try:
        with quiet():
            imported: Imported = _module(format_.reading).read(path)
    except ValueError as error:
        raise GessoError(Code.FILE, f"{path.name} {error}.") from error
    except OSError as error:
        raise GessoError(Code.FILE, f"{error.filename or path} could not be read ({error.strerror}).") from error
    except RuntimeError as error:
        cause = f"{path.name} could not be read, and may be damaged or cut short ({_last_line(error)})."
        raise GessoError(Code.FILE, cause) from error
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    shown = [obj for obj in bpy.context.view_layer.objects if export_scene.is_shown(obj)]
    objects = [obj for obj in shown if targets.meshes_among(obj)]
    if needs_faces and not any(obj.data.polygons or obj.modifiers for obj in targets.meshes_among(objects)):
        raise GessoError(Code.FILE, f"{path.name} holds no visible faces, and may be damaged or cut short.")
    others = [obj for obj in shown if obj.type in targets.OTHER_GEOMETRY]
    return InputFile(path, objects, others, [path, *imported.files, *referred_to()], imported.not_imported, digest)


def open_meshes(path: Path) -> InputFile:
    """As `open_input`, but it tells a file of splats from a damaged one. A glTF file may hold meshes beside those."""
    has_splats = False
    with suppress(GessoError):  # the importer has its own words for a damaged file
        has_splats = path.is_file() and splat_files.holds_splats(path)
        if has_splats and path.suffix.lower() in gltf.SUFFIXES:
            return open_input(path)
    if has_splats:
        cause = f"{path.name} holds splats or points, which cannot be painted or fitted to."
        raise GessoError(Code.INPUT, cause, "To make a mesh of them, use the kind mesh.")
    return open_input(path)


def referred_to() -> list[Path]:
    """The open .blend, and the pictures, libraries and caches that it uses."""
    names = [bpy.data.filepath, *bpy.utils.blend_paths(absolute=True, packed=False)]
    found: list[Path] = []
    for path in map(Path, filter(None, names)):
        tiles = glob.escape(path.name).replace("<UDIM>", "1???").replace("<UVTILE>", "u*_v*")
        found += path.parent.glob(tiles) if "<" in path.name else [path]
    return found


def joined(opened: InputFile) -> Object:
    """Replace the scene with one bare mesh of all the file's visible faces."""
    surfaces = [evaluation.read_evaluated(obj, place=place) for obj, place in targets.placed(opened.objects)[0].items()]
    positions = np.concatenate([surface.positions for surface in surfaces])
    clear()
    mesh = meshes.new_triangle_mesh(opened.path.name, positions, evaluation.joined_vertices(surfaces))
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(opened.path.name, mesh))
    return obj


def keep_only(objects: list[Object]) -> None:
    bpy.data.batch_remove(set(bpy.data.objects) - set(objects))
    bpy.data.orphans_purge(do_recursive=True)
    bpy.context.view_layer.update()  # or Blender 5.3 lists None for each that has gone


def require_support(suffix: str) -> None:
    if _FORMATS.get(suffix.lower()) == _USD and not bpy.app.build_options.usd:
        raise GessoError(Code.FILE, "This Blender was built without USD.", "Use one from blender.org.")


def asset_of(path: Path) -> Asset:
    return [os.path.realpath(path)]


def add_to(output: Output) -> list[str]:
    """Write the scene, which any format but .blend alters. Returns notes."""
    require_support(suffix := output.path.suffix.lower())
    with writing(target := target_for(output, embeds=suffix not in _SIDECARS)):
        notes = _write(_FORMATS[suffix], target, output.painted)
    add_sidecars(output.outputs, target, output.path)
    output.outputs.add(target.file, output.path)
    return notes


def target_for(output: Output, embeds: bool) -> Target:
    """A file that `embeds` its textures has no sidecars."""
    outputs, path = output.outputs, output.path
    file = outputs.scratch(path) / ((path.stem if embeds else _sidecar_stem(path, outputs)) + path.suffix.lower())
    folder = Path(os.path.abspath(output.folder or path.parent))  # noqa: PTH100
    return Target(file, outputs.scratch(path), folder, output.name, file.stem.removeprefix(path.stem))


@contextmanager
def writing(target: Target) -> Iterator[None]:
    """Around an exporter, whose failures it puts into words."""
    try:
        with quiet(), _seldom_collecting():
            yield
    except (RuntimeError, ValueError) as error:
        disk.require_complete(target.work)  # a full disk is the plainer cause
        name = target.file.stem.removesuffix(target.number) + target.file.suffix
        raise GessoError(Code.FILE, f"{name} could not be written ({_last_line(error)}).") from error
    disk.require_complete(target.file.parent)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Exporters keep millions of small objects, which Python's garbage collector would go through again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def add_sidecars(outputs: Outputs, target: Target, path: Path) -> list[Path]:
    """Those that were written beside the target's file, which is to arrive at `path`. Returns where they will lie."""
    scratch = target.file.parent
    sidecars = sorted(each for each in scratch.rglob("*") if each.is_file() and each != target.file)
    places = [path.parent / sidecar.relative_to(scratch) for sidecar in sidecars]
    for sidecar, place in zip(sidecars, places, strict=True):
        outputs.add_for(asset_of(path), sidecar, place)
    return places


def _write(format_: _Format, target: Target, painted: InputFile | None) -> list[str]:
    notes = []
    if painted and format_.patching and _FORMATS[painted.path.suffix.lower()] == format_:
        patching = _module(format_.patching)
        if disk.sha256(painted.path) != painted.sha256:
            raise GessoError(Code.CHANGED, f"{painted.path.name} changed during the job.", "Paint it again.")
        try:
            return patching.patch(painted.path, painted.objects, target)
        except CannotPatch as reason:
            notes.append(f"{reason}, so the file was written anew by Blender, with only what Blender reads of it.")
    if painted:
        notes += painted.on_not_imported()
    if format_ != _BLEND:
        export_scene.activate_render_uvs()
        notes += export_scene.leave_only_shown() + losses.notes(format_.name)
    return notes + _module(format_.exporting).export(target)


def _sidecar_stem(path: Path, outputs: Outputs) -> str:
    """The file's own, or with a number, if other files have those names."""
    suffixes = _SIDECARS.get(path.suffix.lower(), [])

    def is_free(stem: str) -> bool:
        textures = path.with_name(f"{stem}_textures")
        pictures = [file for file in textures.rglob("*") if file.suffix.lower() in (*PICTURE_SUFFIXES, ".ktx2", ".dds")]
        sidecars = [*pictures, *(path.with_name(stem + suffix) for suffix in suffixes)]
        return not textures.is_file() and all(outputs.is_free(asset_of(path), file) for file in sidecars)

    stems = (f"{path.stem}_{number}" if number > 1 else path.stem for number in itertools.count(1))
    return next(filter(is_free, stems))


def _module(name: str) -> ModuleType:
    if bpy.app.version >= (4, 4):  # before that, the USD library is always on the path
        bpy.utils.expose_bundled_modules()
    return importlib.import_module(f"gesso.scene.io.formats.{name}")


def _last_line(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ").strip(" .")[:200] if lines else "no reason given"
