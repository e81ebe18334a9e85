"""`gesso texture`: a thin layer over the API, on the bpy module."""

from pathlib import Path
from typing import Any

from gesso.cli.generating import Outputs, add_arguments, refuse_overwriting
from gesso_backend.core import recipes
from gesso_backend.core.options import TextureOptions


def define(commands: Any) -> None:
    texture = commands.add_parser("texture", help="paint the visible meshes of a file")
    texture.set_defaults(run=_texture)
    texture.add_argument("source", metavar="IN", type=Path, help=".blend, .glb, .gltf, .obj, .fbx, .usd*, .stl or .ply")
    add_arguments(texture, TextureOptions)


def _texture(source: Path, recipe: Path | None, **options: Any) -> None:
    outputs = Outputs.taken_from(options)
    TextureOptions(**(recipes.read(recipe) if recipe else {}) | options)  # before the seconds that loading takes
    refuse_overwriting(source, outputs.output)
    outputs.prepare(options.get("takes", 1))
    from gesso import api
    from gesso.scene import files

    outputs.write(api.texture(files.read(source), recipe=recipe, **options))
