"""`gesso mesh` and `gesso splats`: thin layers over the API, on the bpy module."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gesso.cli.destinations import Destinations
from gesso.cli.generating import add_arguments, add_source
from gesso_backend.core import gltf, recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import files as splat_files
from gesso_backend.features.mesh.spec import GenerationOptions, MeshOptions
from gesso_backend.features.splats.spec import SplatOptions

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


def _mesh(recipe: Path | None, source: Path | None, up: str, **options: Any) -> None:
    destinations = Destinations.taken_from(options)
    options |= {"splats": bool(destinations.splats)}
    if destinations.splats:
        splat_files.format_of(destinations.splats)
    destinations.prepare(_checked(MeshOptions, recipe, source, up, options), source)
    from gesso import api

    _load_blockout(options, destinations)
    if source:
        imported = api.import_splats(source, up=up)
        options["source"] = imported.objects
        destinations.protect(gltf.Document.read(source).referred_to() if source.suffix.lower() == ".gltf" else ())
    result = api.mesh(recipe=recipe, **options)
    result.notes.extend(imported.notes if source else ())
    destinations.write(result, up=up)


def _splats(recipe: Path | None, source: Path | None, up: str, **options: Any) -> None:
    destinations = Destinations.taken_from(options)
    destinations.prepare(_checked(SplatOptions, recipe, source, up, options), source, splats=True)
    from gesso import api
    from gesso.scene.io import files

    if source and splat_files.holds_splats(source):
        if unused := [*options.keys() - {"count"}, *["recipe"] * bool(recipe or destinations.save_recipe)]:
            raise GessoError(Code.OPTION, f"{source.name} already holds splats, so {min(unused)} has no use.")
        files.clear()
        result = api.import_splats(source, up=up)
        if "count" in options:
            thinned = api.thin_splats(result.objects, options["count"])
            result = replace(thinned, notes=result.notes + thinned.notes)
        destinations.write(result)
        return
    _load_blockout(options, destinations)
    if source:
        opened = files.open_input(source)
        destinations.protect(opened.files)
        options["source"] = opened.objects
    destinations.write(api.splats(recipe=recipe, **options), up=up)


def _checked(
    kind: type[GenerationOptions], recipe: Path | None, source: Path | None, up: str, options: Any
) -> GenerationOptions:
    """Before the seconds that Blender takes to load."""
    if up != "auto":
        splat_files.upright(up)
    return kind(
        **(recipes.read(recipe, kind) if recipe else {}) | options | ({"source": source.name} if source else {})
    )


def _load_blockout(options: dict[str, Any], destinations: Destinations) -> None:
    """Empties the scene, but for the blockout. Its object takes the place of its file in the options."""
    from gesso.scene.io import files

    files.clear()
    if options.get("like"):
        opened = files.open_input(Path(options["like"]))
        destinations.protect(opened.files)
        options["like"] = files.joined(opened)
