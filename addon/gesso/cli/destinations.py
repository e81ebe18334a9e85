"""The files that a generating command writes. They are checked before the job, and arrive together after it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gesso.cli.generating import load_blender
from gesso.scene.io.outputs import Asset, Outputs
from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.mesh.spec import GenerationOptions
from gesso_backend.features.texture.spec import TextureOptions

if TYPE_CHECKING:
    from gesso.jobs.job import Result
    from gesso.scene.io.files import InputFile


@dataclass
class Destinations:
    output: Path
    save_recipe: Path | None
    overwrite: bool
    textures: Path | None = None
    preset: str = "gltf"
    template: str | None = None
    splats: Path | None = None
    _inputs: list[Path] = field(default_factory=list)

    @classmethod
    def taken_from(cls, arguments: dict[str, Any]) -> Self:
        return cls(**{entry.name: arguments.pop(entry.name) for entry in fields(cls) if entry.name in arguments})

    def prepare(self, options: TextureOptions | GenerationOptions, source: Path | None, splats: bool = False) -> None:
        """Checks them, and loads Blender."""
        if self.save_recipe and self.save_recipe.suffix.lower() != ".json":  # which no mesh file is
            raise GessoError(Code.FILE, f"A recipe is a .json file, which {self.save_recipe.name} is not.")
        if (options.takes or 1) > 1 and self.output.suffix.lower() != ".blend":
            raise GessoError(Code.OPTION, "Only a .blend holds several takes.", "Write one, or leave --takes out.")
        given = [getattr(options, name, "") for name in (*options.files, "mask", "like")]
        names = [name for each in given for name in ([each] if isinstance(each, str) else each)]
        self.protect(map(Path, filter(None, (source, *names))))
        load_blender()
        from gesso.scene.io import files, map_files

        files.check_writable(self.output, splats)
        map_files.check(self.preset, self.template)
        for path in filter(None, (self.save_recipe, self.splats, self.textures and self.textures / "texture.png")):
            disk.require_writable(path)

    def protect(self, inputs: Iterable[Path]) -> None:
        self._inputs += inputs
        outputs = Outputs(self._inputs)
        for path in filter(None, (self.output, self.save_recipe, self.splats)):
            outputs.require_no_input(path)

    def check_textures(self, painted: "InputFile") -> None:
        """So that a name that is taken costs no painting."""
        from gesso.scene import targets
        from gesso.scene.io import map_files

        if self.textures:
            outputs, objects = Outputs(self._inputs, self.overwrite), targets.meshes_among(painted.objects)
            for path in map_files.colour_files(objects, self.textures, self.preset, self.template):
                outputs.require_free(self._asset(painted), path)

    def write(self, result: "Result", painted: "InputFile | None" = None, up: str = "auto") -> None:
        """`up` is for a file of splats."""
        from gesso.api import results
        from gesso.api.recipes import recipe_text
        from gesso.scene import targets
        from gesso.scene.io import files, map_files

        notes = list(result.notes)
        with Outputs(self._inputs, self.overwrite) as outputs:
            if self.save_recipe:
                outputs.stage(self.save_recipe).write_text(recipe_text(result, self.save_recipe.parent), "utf-8")
            if self.splats:  # which are the last of its objects
                notes += [*results.add_to(outputs, result, self.splats, up=up), f"Wrote {self.splats}."]
                result = replace(result, objects=result.objects[:-1])
            if not painted:
                files.keep_only(result.objects)
            if self.textures:  # before the scene, which writing may alter
                objects, asset = targets.meshes_among(result.objects), self._asset(painted)
                exported = map_files.export(objects, self.textures, self.preset, self.template, outputs, asset)
                notes += [*exported.notes, f"Wrote {len(exported.files)} textures to {self.textures}."]
            notes += results.add_to(outputs, result, self.output, painted, up)
        made = (
            f" (model {result.recipe['options']['model']}, seed {result.seed})" if result.recipe.get("models") else ""
        )
        print(*notes, f"Wrote {self.output}{made}.", sep="\n")

    def _asset(self, painted: "InputFile | None") -> Asset:
        from gesso.scene.io import files

        return [*files.asset_of(self.output), *(files.asset_of(painted.path) if painted else ())]
