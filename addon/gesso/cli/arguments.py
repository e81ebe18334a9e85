"""A kind of job's arguments on the command line, from its definition."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import NamedTexts, Option, Refers, WeightedNames
from gesso_backend.core.presets import presets


def add_arguments(parser: argparse.ArgumentParser, kind: JobKind, but: Collection[str]) -> None:
    formats = ", ".join(kind.command_formats)
    if kind.edits_input:
        readable = ".blend, .glb, .gltf, .obj, .fbx, .usd*, .stl or .ply"
        parser.add_argument("source", metavar="IN", type=Path, help=readable)
    elif kind.options.referring(Refers.INPUT):
        parser.add_argument("--from", dest="source", metavar="FILE", type=Path, help="a file to convert")
        parser.add_argument("--up", default="auto", help="the up axis of a file of splats; write --up=-Z for those")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=formats)
    parser.add_argument("--recipe", metavar="FILE", type=Path, help="take the options that are not given from it")
    parser.add_argument("--save-recipe", metavar="FILE", type=Path, help="write the result's recipe")
    replaced = "let textures and other side files replace files that Gesso did not write for this asset"
    parser.add_argument("--overwrite", action="store_true", help=replaced)
    if kind.has_maps:
        parser.add_argument("--textures", metavar="FOLDER", type=Path, help="also write the maps as files")
        parser.add_argument("--preset", choices=presets().engines, default="gltf", help="for those (default: gltf)")
        parser.add_argument("--template", help="their names, from {name}, {object} and {map}")
    for name, option in kind.options.definitions().items():
        if name not in but and option.refers != Refers.INPUT:
            _add_option(parser, name, option)


def _add_option(parser: argparse.ArgumentParser, name: str, option: Option) -> None:
    """An option that is not given is left out, so that a recipe can supply it."""
    described = f"{option.help} (default: {option.default})" if option.default else option.help
    described += ". Here, a mesh file" if option.refers == Refers.OBJECT else ""
    flags = [option.flag or f"--{name.replace('_', '-')}"]
    common: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS, "help": described}
    if option.kind is tuple:
        metavar = {WeightedNames: "NAME[:WEIGHT]", NamedTexts: "NAME=PROMPT"}.get(type(option), "FILE")
        parser.add_argument(*flags, action="append", metavar=metavar, **common)
    elif option.kind is bool:
        parser.add_argument(*flags, action=argparse.BooleanOptionalAction, **common)
    else:
        flags = ["-p", *flags] if name == "prompt" else flags
        number = "N" if option.limits else None
        parser.add_argument(*flags, type=option.kind, choices=option.choices, metavar=number, **common)
