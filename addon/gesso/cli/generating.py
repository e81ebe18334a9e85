"""What the generating commands share: their options, and loading Blender."""

import argparse
import importlib.util
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option, Options
from gesso_backend.core.presets import presets

_REPEATED = {"loras": ("--lora", "NAME[:WEIGHT]"), "prompts": ("--part", "NAME=PROMPT"), "image": ("--image", "FILE")}


def add_arguments(parser: argparse.ArgumentParser, kind: type[Options], own: Collection[str] = ()) -> None:
    """`own` are the options that the command defines for itself."""
    formats = ".ply, .splat, .spz or .blend" if kind.kind == "splats" else ".blend, .glb, .gltf, .obj, .fbx or .usd*"
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=formats)
    parser.add_argument("--recipe", metavar="FILE", type=Path, help="take the options that are not given from it")
    parser.add_argument("--save-recipe", metavar="FILE", type=Path, help="write the result's recipe")
    replaced = "let textures and other side files replace files that Gesso did not write for this asset"
    parser.add_argument("--overwrite", action="store_true", help=replaced)
    if kind.kind != "splats":
        parser.add_argument("--textures", metavar="FOLDER", type=Path, help="also write the maps as files")
        parser.add_argument("--preset", choices=presets().engines, default="gltf", help="for those (default: gltf)")
        parser.add_argument("--template", help="their names, from {name}, {object} and {map}")
    for name, option in kind.definitions().items():
        if name not in own:
            add_option(parser, name, option)


def add_source(parser: argparse.ArgumentParser, described: str) -> None:
    parser.add_argument("--from", dest="source", metavar="FILE", type=Path, help=described)
    parser.add_argument("--up", default="auto", help="the axis that is up in a file of splats; write --up=-Z for those")


def load_blender() -> None:
    if not importlib.util.find_spec("bpy"):
        raise GessoError(Code.BACKEND, "The command needs Blender's bpy module.", "Install Gesso's `cli` extra.")
    os.environ.update(paths.separate_blender_profile(paths.home() / "blender"))


def add_option(parser: argparse.ArgumentParser, name: str, option: Option) -> None:
    """An option that is not given is left out, so that a recipe can supply it."""
    described = f"{option.help} (default: {option.default})" if option.default else option.help
    flags = [f"--{name.replace('_', '-')}"]
    common: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS, "help": described}
    if name in _REPEATED:
        parser.add_argument(_REPEATED[name][0], action="append", metavar=_REPEATED[name][1], **common)
    elif option.kind is bool:
        parser.add_argument(*flags, action=argparse.BooleanOptionalAction, **common)
    else:
        flags = ["-p"] * (name == "prompt") + flags
        parser.add_argument(
            *flags, type=option.kind, choices=option.choices, metavar="N" if option.limits else None, **common
        )
