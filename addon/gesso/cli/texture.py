"""`gesso texture`: a thin layer over the API, on the bpy module."""

import argparse
import importlib.util
import os
from pathlib import Path
from typing import Any

from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option, TextureOptions


def _texture(source: Path, output: Path, **options: Any) -> None:
    TextureOptions(**options)  # before the seconds that Blender and the file take to load
    if output.exists() and source.exists() and output.samefile(source):
        raise GessoError(Code.FILE, f"The output would overwrite the input, {source}.", "Choose another name.")
    if not importlib.util.find_spec("bpy"):
        raise GessoError(Code.BACKEND, "The command needs Blender's bpy module.", "Install Gesso's `cli` extra.")
    os.environ.update(paths.separate_blender_profile(paths.home() / "blender"))
    from gesso import api
    from gesso.scene import files

    files.check_writable(output)
    result = api.texture(files.read(source), **options)
    notes = result.notes + files.losses(output)
    files.write(output)
    print(*notes, f"Wrote {output} (model {result.recipe['options']['model']}, seed {result.seed}).", sep="\n")


def define(commands: Any) -> None:
    texture = commands.add_parser("texture", help="paint the visible meshes of a file")
    texture.set_defaults(run=_texture)
    texture.add_argument("source", metavar="IN", type=Path, help=".blend, .glb, .gltf, .obj, .fbx, .usd*, .stl or .ply")
    texture.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help="any of those but the last two"
    )
    for name, option in TextureOptions.definitions().items():
        _add_option(texture, name, option)


def _add_option(parser: argparse.ArgumentParser, name: str, option: Option) -> None:
    flag = f"--{name.replace('_', '-')}"
    described = option.help if option.default in (None, "") else f"{option.help} (default: {option.default})"
    if name == "prompt":
        parser.add_argument("-p", flag, required=True, help=described)
    elif option.kind is tuple:
        parser.add_argument(
            flag.removesuffix("s"), dest=name, action="append", metavar="NAME[:WEIGHT]", help=option.help
        )
    elif option.kind is bool:
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, default=option.default, help=described)
    else:
        metavar = "N" if option.limits else None
        parser.add_argument(
            flag, type=option.kind, choices=option.choices, default=option.default, metavar=metavar, help=described
        )
