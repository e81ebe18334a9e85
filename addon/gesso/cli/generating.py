"""What the generating commands share: their options, and the files that they write."""

import argparse
import importlib.util
import os
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.option_kinds import Option
from gesso_backend.core.options import Options
from gesso_backend.core.presets import presets

if TYPE_CHECKING:
    from gesso.api import Result

_REPEATED = {"loras": ("--lora", "NAME[:WEIGHT]"), "prompts": ("--part", "NAME=PROMPT"), "image": ("--image", "FILE")}


def add_arguments(parser: argparse.ArgumentParser, kind: type[Options], own: Collection[str] = ()) -> None:
    """`own` are the options that the command defines for itself."""
    formats = ".ply, .splat, .spz or .blend" if kind.kind == "splats" else ".blend, .glb, .gltf, .obj, .fbx or .usd*"
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=formats)
    parser.add_argument("--recipe", metavar="FILE", type=Path, help="take the options that are not given from it")
    parser.add_argument("--save-recipe", metavar="FILE", type=Path, help="write the result's recipe")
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


@dataclass(frozen=True)
class Outputs:
    output: Path
    save_recipe: Path | None
    textures: Path | None = None
    preset: str = "gltf"
    template: str | None = None

    @classmethod
    def taken_from(cls, arguments: dict[str, Any]) -> Self:
        return cls(*(arguments.pop(entry.name) for entry in fields(cls) if entry.name in arguments))

    def prepare(self, takes: int, splats: bool = False) -> None:
        """Checks them, and loads Blender."""
        if self.save_recipe and self.save_recipe.suffix.lower() != ".json":  # which no mesh file is
            raise GessoError(Code.FILE, f"A recipe is a .json file, which {self.save_recipe.name} is not.")
        if takes > 1 and self.output.suffix.lower() != ".blend":
            raise GessoError(Code.OPTION, "Only a .blend holds several takes.", "Write one, or leave --takes out.")
        load_blender()
        from gesso.scene import files, map_files

        files.check_writable(self.output, splats)
        map_files.check(self.preset, self.template)

    def write(self, result: "Result", up: str = "auto") -> None:
        """`up` is for a file of splats."""
        from gesso import api
        from gesso.api.splatting import write_result

        notes = list(result.notes)
        try:
            if self.save_recipe:
                api.save_recipe(result, self.save_recipe)
            if self.textures:  # before the scene, which writing may alter
                exported = api.export_textures(result.objects, self.textures, self.preset, self.template)
                notes += [*exported.notes, f"Wrote {len(exported.files)} textures to {self.textures}."]
        finally:
            notes += write_result(result, self.output, up)
        made = (
            f" (model {result.recipe['options']['model']}, seed {result.seed})" if result.recipe.get("models") else ""
        )
        print(*notes, f"Wrote {self.output}{made}.", sep="\n")


def refuse_overwriting(source: Path, output: Path) -> None:
    if output.exists() and source.exists() and output.samefile(source):
        raise GessoError(Code.FILE, f"The output would overwrite the input, {source}.", "Choose another name.")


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
