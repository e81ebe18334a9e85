"""Exporting maps, and importing and exporting splats, which several features read and write."""

from bpy.types import Object

from gesso.api.calls import File, local_path
from gesso.jobs.job import Result
from gesso.scene import modes, targets
from gesso.scene.images import picture_files
from gesso.scene.io import map_files
from gesso.scene.io.files import Output, referred_to
from gesso.scene.io.outputs import Outputs
from gesso.scene.splats import fallback, sites
from gesso.scene.splats import objects as splat_objects
from gesso.scene.targets import Objects
from gesso_backend.core.errors import GessoError
from gesso_backend.core.splats import files, origins


def export_textures(
    objects: Objects, folder: File, preset: str = "gltf", template: str | None = None, *, overwrite: bool = False
) -> map_files.Exported:
    """Write the maps that the objects' materials show, packed and named for an engine: gltf, unreal, unity or godot.

    They replace only an earlier export of the same materials, unless `overwrite` is set.
    """
    with Outputs(referred_to(), overwrite) as outputs:
        return map_files.export(targets.meshes_among(objects), local_path(folder), preset, template, outputs)


def import_splats(path: File, *, up: str = splat_objects.AUTO) -> Result:
    """Add the splats of a PLY, SPLAT, SPZ, SOG or glTF file, stood upright. `up` is the file's axis that points up."""
    modes.require_mode()
    path = local_path(path)
    up = files.usual_up(path) if up == splat_objects.AUTO else up
    files.upright(up)  # which checks it
    found, notes = files.read_centred(path, picture_files.stored_bytes)
    with modes.object_mode():
        return splats_result("Import Splats", [splat_objects.add_import(found, path, up, notes)], notes)


def export_splats(objects: Objects, path: File, *, up: str = splat_objects.AUTO) -> map_files.Exported:
    """Write the objects' splats as one file, as they stand in the world. By default, an import's turn is undone."""
    files.format_of(path := local_path(path))  # which checks it
    with modes.object_mode():
        placed = splat_objects.among(objects)
        upright = files.upright(splat_objects.up_for_export(placed, path) if up == splat_objects.AUTO else up)
        if path.suffix.lower() == ".ply":
            splats, offsets = splat_objects.georeferenced(placed, upright.T)
            notes = files.write(splats, path, offsets)
        else:
            notes = files.write(splat_objects.gathered(placed, upright.T), path)
            if (site := sites.first(obj for obj, _ in placed)).any():
                shift = origins.as_text(site @ upright[:3, :3])
                notes.append(f"Only a .ply holds far coordinates, so the origin of {path.name} stands for {shift}.")
        return map_files.Exported([path], splat_objects.ignored_modifiers(placed) + notes)


def splats_result(name: str, objects: list[Object], notes: list[str]) -> Result:
    notes += fallback.let_cycles_through()
    modes.push_undo_step(name)
    return Result(objects, [], 0, notes, {}, [])


def write_splats(result: Result, target: Output, up: str) -> list[str]:
    """As `Feature.write`."""
    staged = target.outputs.stage(target.path)
    try:
        return export_splats(result.objects, staged, up=up).notes
    except GessoError as error:
        raise GessoError(error.code, error.cause.replace(str(staged), str(target.path)), error.remedy) from error
