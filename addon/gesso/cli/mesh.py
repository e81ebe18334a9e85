"""`gesso mesh`: a thin layer over the API, on the bpy module."""

from pathlib import Path
from typing import Any

from gesso.cli.generating import Outputs, add_arguments, refuse_overwriting
from gesso_backend.core import recipes
from gesso_backend.core.mesh_options import MeshOptions


def define(commands: Any) -> None:
    described = "Generate a closed, textured mesh. Here the blockout, --like, is a mesh file."
    mesh = commands.add_parser("mesh", help="generate a mesh from a prompt or pictures", description=described)
    mesh.set_defaults(run=_mesh)
    add_arguments(mesh, MeshOptions)


def _mesh(recipe: Path | None, **options: Any) -> None:
    outputs = Outputs.taken_from(options)
    MeshOptions(**(recipes.read(recipe, MeshOptions) if recipe else {}) | options)  # before Blender loads
    if blockout := options.get("like"):
        refuse_overwriting(Path(blockout), outputs.output)
    outputs.prepare(options.get("takes", 1))
    from gesso import api
    from gesso.scene import files

    files.clear()
    if blockout:
        options["like"] = files.read_as_one(Path(blockout))
    result = api.mesh(recipe=recipe, **options)
    if blockout:
        files.discard(options["like"])
    outputs.write(result)
