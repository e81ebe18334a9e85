"""The command of a kind of job. Its files are checked before the job, and arrive together after it.

Modules that need bpy are imported only once the arguments are sound, since Blender takes seconds to load.
"""

import argparse
import importlib
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from gesso.scene.io.outputs import Asset, Outputs
from gesso_backend.core import disk, paths, recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import PICTURES, Axes, NamedTexts, Numbers, Option, Refers, WeightedNames, texts_of
from gesso_backend.core.presets import preset_for, presets
from gesso_backend.core.splats import files as splat_files

if TYPE_CHECKING:
    from gesso.api.feature import Feature, Opened
    from gesso.jobs.job import Result

READABLE = ".blend, .glb, .gltf, .obj, .fbx, .usd*, .stl or .ply"


def load_blender() -> None:
    if not importlib.util.find_spec("bpy"):
        raise GessoError(Code.BACKEND, "The command needs Blender's bpy module.", "Install Gesso's `cli` extra.")
    os.environ.update(paths.separate_blender_profile(paths.home() / "blender"))


@dataclass
class Command:
    """A feature whose command does more has a subclass as `COMMAND` in its cli.py."""

    kind: JobKind
    options: dict[str, Any]  # those that were given
    output: Path
    recipe: Path | None
    save_recipe: Path | None
    overwrite: bool
    source: Path | None = None
    up: str = "auto"
    textures: Path | None = None
    preset: str = "gltf"
    template: str | None = None
    engine: str | None = None
    inputs: list[Path] = field(default_factory=list)
    uses_models: bool = False

    @classmethod
    def define(cls, parser: argparse.ArgumentParser, kind: JobKind, but: Collection[str] = ()) -> None:
        def run(**arguments: Any) -> None:
            own = {entry.name: arguments.pop(entry.name) for entry in fields(cls) if entry.name in arguments}
            command = cls(kind, arguments, **own)
            command.check()
            command.run()

        parser.set_defaults(run=run)
        _add_arguments(parser, kind, but)

    @property
    def files(self) -> list[Path]:
        """Those that the user has named for it to write."""
        return [path for path in (self.output, self.save_recipe) if path]

    @property
    def feature(self) -> "Feature":
        from gesso.api.feature import features

        return features()[self.kind.name]

    def check(self) -> None:
        """All that needs no input opened. It loads Blender."""
        kind, known = self.kind.options, self.kind.command_formats
        if self.up != "auto":
            splat_files.upright(self.up)
        converted = dict.fromkeys(kind.referring(Refers.INPUT), self.source.name) if self.source else {}
        options = kind(**(recipes.read(self.recipe, kind) if self.recipe else {}) | self.options | converted)
        if self.save_recipe and self.save_recipe.suffix.lower() != ".json":  # which no other output is
            raise GessoError(Code.FILE, f"A recipe is a .json file, which {self.save_recipe.name} is not.")
        options.require_room_in(self.output.suffix.lower())
        self.uses_models = bool(options.models(installed=False))
        names = [text for name in kind.referring(*PICTURES, Refers.OBJECT) for text in texts_of(getattr(options, name))]
        self.protect(map(Path, filter(None, (self.source, *names))))
        if self.output.suffix.lower() not in known:
            cause = f"{self.output.name} is not a kind of file that holds {self.kind.product}."
            raise GessoError(Code.FILE, cause, f"Use {', '.join(known)}.")
        if self.output.is_dir():
            raise GessoError(Code.FILE, f"{self.output} is a folder.", "Name a file to write.")
        for path in filter(None, (*self.files, self.textures and self.textures / "texture.png")):
            disk.require_writable(path)
        load_blender()
        from gesso.scene.io import files, map_files

        files.require_support(self.output.suffix)
        map_files.check(self.preset, self.template)
        if self.engine:
            preset_for(self.output.name, self.engine)
            Outputs(self.inputs, self.overwrite).require_free(files.asset_of(self.output), self.output)

    def take_source_as_picture(self) -> None:
        """As a batch takes a row's input that is a picture."""
        if self.source:
            name = self.kind.picture_input
            self.options[name], self.source = [str(self.source), *self.options.get(name, ())], None

    def protect(self, inputs: Iterable[Path]) -> None:
        self.inputs += inputs
        outputs = Outputs(self.inputs)
        for path in self.files:
            outputs.require_no_input(path)

    def run(self) -> None:
        from gesso.jobs import scheduler
        from gesso.scene import targets
        from gesso.scene.io import map_files

        if self.uses_models:
            scheduler.expect_job()
        meshes = [name for name in self.kind.options.referring(Refers.OBJECT) if self.options.get(name)]
        given = self.options | {name: str(Path(self.options[name]).absolute()) for name in meshes}
        opened = self.feature.open_files(self.source, given, self.up)
        self.protect(opened.reads)
        if self.textures and self.kind.edits_input:  # so that a name that is taken costs no painting
            outputs, objects = Outputs(self.inputs, self.overwrite), targets.meshes_among(opened.objects)
            for path in map_files.colour_files(objects, self.textures, self.preset, self.template):
                outputs.require_free(self._asset(), path)
        objects, given = self.feature.with_input(opened.objects, given)
        result = cast("Result", self.feature.call(objects, self.recipe, given, wait=True))
        self.finish(replace(self.feature.for_file(result), notes=result.notes + opened.notes), opened)

    def finish(self, result: "Result", opened: "Opened") -> None:
        from gesso.api.recipes import recipe_text

        with Outputs(self.inputs, self.overwrite) as outputs:
            if self.save_recipe:
                outputs.stage(self.save_recipe).write_text(recipe_text(result, self.save_recipe.parent), "utf-8")
            notes = self.write(outputs, result, opened)
        made = result.recipe.get("models") and f" (model {result.recipe['options']['model']}, seed {result.seed})"
        print(*result.notes, *notes, f"Wrote {self.output}{made or ''}.", sep="\n")

    def write(self, outputs: Outputs, result: "Result", opened: "Opened") -> list[str]:
        from gesso.scene import targets
        from gesso.scene.io import files, map_files
        from gesso.scene.io.engines import parts, writing

        notes, edited = [], opened.file if self.kind.edits_input else None
        if not edited:
            files.keep_only(result.objects)
        if self.textures:  # before the scene, which writing may alter
            objects = targets.meshes_among(result.objects)
            exported = map_files.export(objects, self.textures, self.preset, self.template, outputs, self._asset())
            notes += [*exported.notes, f"Wrote {len(exported.files)} textures to {self.textures}."]
        if self.engine:
            notes += writing.add_to(outputs, self.output, self.engine, parts.in_scene()).notes
            return notes + (edited.on_not_imported() if edited else [])
        return notes + self.feature.write(result, files.Output(outputs, self.output, edited), self.up)

    def _asset(self) -> Asset:
        return [os.path.realpath(path) for path in (self.output, self.kind.edits_input and self.source) if path]


def _add_arguments(parser: argparse.ArgumentParser, kind: JobKind, but: Collection[str]) -> None:
    formats = ", ".join(kind.command_formats)
    if kind.edits_input:
        parser.add_argument("source", metavar="IN", type=Path, nargs=None if kind.needs_input else "?", help=READABLE)
    elif kind.options.referring(Refers.INPUT):
        parser.add_argument("--from", dest="source", metavar="FILE", type=Path, help="a file to convert")
        parser.add_argument("--up", default="auto", help="the up axis of a file of splats; write --up=-Z for those")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=formats)
    parser.add_argument("--recipe", metavar="FILE", type=Path, help="take the options that are not given from it")
    parser.add_argument("--save-recipe", metavar="FILE", type=Path, help="write the result's recipe")
    replaced = "let textures and other side files replace files that Gesso did not write for this asset"
    parser.add_argument("--overwrite", action="store_true", help=replaced)
    if kind.has_maps:
        parser.add_argument("--engine", choices=presets().engines, help="write OUT as `gesso export` would for it")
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
    if option.refers == Refers.CAMERA:
        described += '. A name, or such as "location=0,-5,1.6 rotation=90,0,0 lens=35"'
    flags = [option.flag or f"--{name.replace('_', '-')}"]
    common: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS, "help": described}
    if option.kind is tuple:
        metavar = {WeightedNames: "NAME[:WEIGHT]", NamedTexts: "NAME=PROMPT", Numbers: "N"}.get(type(option), "FILE")
        metavar = "CAMERA" if option.refers == Refers.CAMERA else metavar
        common |= {"action": "extend", "nargs": "+"} if isinstance(option, Numbers) else {"action": "append"}
        parser.add_argument(*flags, metavar=metavar, **common)
    elif option.kind is bool:
        parser.add_argument(*flags, action=argparse.BooleanOptionalAction, **common)
    else:
        flags = ["-p", *flags] if name == "prompt" else flags
        number = "N" if option.limits else None
        parser.add_argument(
            *flags,
            type=option.kind,
            choices=None if isinstance(option, Axes) else option.choices,
            metavar=number,
            **common,
        )
