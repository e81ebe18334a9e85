"""`gesso texture`: a thin layer over the API, on the bpy module."""

import argparse
import importlib.util
import os
from pathlib import Path
from typing import Any

from gesso_backend.core import paths, recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.option_kinds import Option
from gesso_backend.core.options import TextureOptions
from gesso_backend.core.presets import presets

_REPEATED = {"loras": ("--lora", "NAME[:WEIGHT]"), "prompts": ("--part", "NAME=PROMPT")}


def define(commands: Any) -> None:
    texture = commands.add_parser("texture", help="paint the visible meshes of a file")
    texture.set_defaults(run=_texture)
    texture.add_argument("source", metavar="IN", type=Path, help=".blend, .glb, .gltf, .obj, .fbx, .usd*, .stl or .ply")
    texture.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help="any of those but the last two"
    )
    texture.add_argument("--recipe", metavar="FILE", type=Path, help="take the options that are not given from it")
    texture.add_argument("--save-recipe", metavar="FILE", type=Path, help="write the result's recipe")
    texture.add_argument("--textures", metavar="FOLDER", type=Path, help="also write the maps as files")
    texture.add_argument("--preset", choices=presets().engines, default="gltf", help="for those (default: gltf)")
    texture.add_argument("--template", help="their names, from {name}, {object} and {map}")
    for name, option in TextureOptions.definitions().items():
        _add_option(texture, name, option)


def _texture(
    source: Path,
    output: Path,
    recipe: Path | None,
    save_recipe: Path | None,
    textures: Path | None,
    preset: str,
    template: str | None,
    **options: Any,
) -> None:
    TextureOptions(**(recipes.read(recipe) if recipe else {}) | options)  # before the seconds that loading takes
    if output.exists() and source.exists() and output.samefile(source):
        raise GessoError(Code.FILE, f"The output would overwrite the input, {source}.", "Choose another name.")
    if save_recipe and save_recipe.suffix.lower() != ".json":  # which no mesh file is
        raise GessoError(Code.FILE, f"A recipe is a .json file, which {save_recipe.name} is not.")
    if options.get("takes", 1) > 1 and output.suffix.lower() != ".blend":
        raise GessoError(Code.OPTION, "Only a .blend holds several takes.", "Write one, or leave --takes out.")
    if not importlib.util.find_spec("bpy"):
        raise GessoError(Code.BACKEND, "The command needs Blender's bpy module.", "Install Gesso's `cli` extra.")
    os.environ.update(paths.separate_blender_profile(paths.home() / "blender"))
    from gesso import api
    from gesso.scene import files, map_files

    files.check_writable(output)
    map_files.check(preset, template)
    result = api.texture(files.read(source), recipe=recipe, **options)
    notes = result.notes + files.losses(output)
    try:
        if save_recipe:
            api.save_recipe(result, save_recipe)
        if textures:  # before the scene, which writing may alter
            exported = api.export_textures(result.objects, textures, preset, template)
            notes += [*exported.notes, f"Wrote {len(exported.files)} textures to {textures}."]
    finally:
        files.write(output)
    print(*notes, f"Wrote {output} (model {result.recipe['options']['model']}, seed {result.seed}).", sep="\n")


def _add_option(parser: argparse.ArgumentParser, name: str, option: Option) -> None:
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
