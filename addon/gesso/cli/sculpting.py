"""`gesso mesh` and `gesso splats`: thin layers over the API, on the bpy module."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gesso.cli.generating import Outputs, add_arguments, add_source, refuse_overwriting
from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.mesh_options import MeshOptions, SculptOptions, SplatOptions
from gesso_backend.core.splats import files as splat_files

_BLOCKOUT = "Here the blockout, --like, is a mesh file."


def define(commands: Any) -> None:
    described = f"Generate a closed, textured mesh. {_BLOCKOUT}"
    mesh = commands.add_parser("mesh", help="make a mesh from a prompt, pictures or splats", description=described)
    mesh.set_defaults(run=_mesh)
    add_arguments(mesh, MeshOptions, own=("source", "splats"))
    add_source(mesh, "a file of splats to convert")
    mesh.add_argument("--splats", metavar="FILE", type=Path, help="also write it as splats: .ply, .splat or .spz")

    described = f"Generate Gaussian splats. {_BLOCKOUT}"
    splats = commands.add_parser("splats", help="make splats from a prompt, pictures or a file", description=described)
    splats.set_defaults(run=_splats)
    add_arguments(splats, SplatOptions, own=("source",))
    add_source(splats, "a mesh file to fit, or a file of splats to convert")


def _mesh(recipe: Path | None, source: Path | None, up: str, splats: Path | None, **options: Any) -> None:
    outputs = Outputs.taken_from(options)
    options |= {"splats": bool(splats)}
    if splats:
        splat_files.format_of(splats)
    _check(MeshOptions, recipe, source, up, options, [outputs.output, *filter(None, [splats])])
    outputs.prepare(options.get("takes", 1))
    from gesso import api
    from gesso.scene import files

    _load_blockout(options)
    if source:
        imported = api.import_splats(source, up=up)
        options["source"] = imported.objects
    result = api.mesh(recipe=recipe, **options)
    result.notes.extend(imported.notes if source else ())
    if splats:
        result.notes.extend([*api.export_splats(result.objects, splats, up=up).notes, f"Wrote {splats}."])
        result.objects.pop()
    files.keep_only(result.objects)
    outputs.write(result)


def _splats(recipe: Path | None, source: Path | None, up: str, **options: Any) -> None:
    outputs = Outputs.taken_from(options)
    _check(SplatOptions, recipe, source, up, options, [outputs.output])
    outputs.prepare(options.get("takes", 1), splats=True)
    from gesso import api
    from gesso.scene import files

    if source and splat_files.holds_splats(source):
        if unused := [*options.keys() - {"count"}, *["recipe"] * bool(recipe or outputs.save_recipe)]:
            raise GessoError(Code.OPTION, f"{source.name} already holds splats, so {min(unused)} has no use.")
        files.clear()
        result = api.import_splats(source, up=up)
        if "count" in options:
            thinned = api.thin_splats(result.objects, options["count"])
            files.keep_only(thinned.objects)
            result = replace(thinned, notes=result.notes + thinned.notes)
        outputs.write(result)
        return
    _load_blockout(options)
    if source:
        options["source"] = files.read(source)
    result = api.splats(recipe=recipe, **options)
    files.keep_only(result.objects)
    outputs.write(result, up)


def _check(
    kind: type[SculptOptions], recipe: Path | None, source: Path | None, up: str, options: Any, outputs: list[Path]
) -> None:
    """Before the seconds that Blender takes to load."""
    kind(**(recipes.read(recipe, kind) if recipe else {}) | options | ({"source": source.name} if source else {}))
    if up != "auto":
        splat_files.upright(up)
    for given in filter(None, (source, options.get("like"))):
        for output in outputs:
            refuse_overwriting(Path(given), output)


def _load_blockout(options: dict[str, Any]) -> None:
    """Empties the scene, but for the blockout. Its object takes the place of its file in the options."""
    from gesso.scene import files

    files.clear()
    if options.get("like"):
        options["like"] = files.read_as_one(Path(options["like"]))
