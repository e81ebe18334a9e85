"""`gesso texture`: a thin layer over the API, on the bpy module."""

from pathlib import Path
from typing import Any

from gesso.cli.destinations import Destinations
from gesso.cli.generating import add_arguments
from gesso_backend.core import recipes
from gesso_backend.features.texture.spec import TextureOptions


def define(commands: Any) -> None:
    texture = commands.add_parser("texture", help="paint the visible meshes of a file")
    texture.set_defaults(run=_texture)
    texture.add_argument("source", metavar="IN", type=Path, help=".blend, .glb, .gltf, .obj, .fbx, .usd*, .stl or .ply")
    add_arguments(texture, TextureOptions)


def _texture(source: Path, recipe: Path | None, **options: Any) -> None:
    destinations = Destinations.taken_from(options)
    destinations.prepare(TextureOptions(**(recipes.read(recipe) if recipe else {}) | options), source)
    from gesso import api
    from gesso.scene.io import files

    painted = files.open_input(source)
    destinations.protect(painted.files)
    destinations.check_textures(painted)
    destinations.write(api.texture([*painted.objects, *painted.unpaintable], recipe=recipe, **options), painted)
