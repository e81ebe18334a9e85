"""What a kind of job does in Blender. Python, the panel, the command line and batches all go through this."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from bpy.types import Object

from gesso import feature_list
from gesso.api.calls import by_name
from gesso.api.recipes import Recipe, recipe_options
from gesso.client.process import interpreter
from gesso.jobs import scheduler
from gesso.jobs.job import Job, JobSteps, Result
from gesso.scene import modes
from gesso.scene.images import picture_files
from gesso.scene.io import files
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import Options, Refers


@dataclass(frozen=True)
class Opened:
    """A file as the scene, for the command line or a batch."""

    objects: list[Object] = field(default_factory=list)  # the job's input
    file: files.InputFile | None = None  # if it holds meshes
    reads: list[Path] = field(default_factory=list)  # the file, and all that it refers to
    notes: list[str] = field(default_factory=list)


class Feature:
    """`objects` are those that the job changes. They are empty unless its kind `edits_input`."""

    kind: ClassVar[JobKind]
    label: ClassVar[str]
    icon = "NONE"
    settings = ""  # the scene's property that holds its panel's settings, if it has a panel
    past_tense = "Made"
    subject = ""  # the option that says what is made, if it takes no prompt

    def steps(self, objects: list[Object], options: Any, previews: bool) -> JobSteps:
        raise NotImplementedError

    def caption(self, options: Mapping[str, Any]) -> str:
        """A few words that tell a take or a queued job from others."""
        if self.subject:
            return str(options[self.subject]).capitalize()
        prompts = "; ".join(filter(None, [options.get("prompt"), *(text for _, text in options.get("prompts", ()))]))
        return prompts[:120] or f"From {(options.get('source') or ['a picture'])[0]}"

    def check_scene(self, objects: list[Object], options: Any) -> None:
        """Raises what can be told without reading meshes or pictures, since a panel calls it as it draws."""
        modes.require_mode()
        for name in filter(None, (getattr(options, each) for each in options.referring(Refers.PICTURE_FILE))):
            picture_files.require_picture(name, "reference picture")

    def inherited(self, objects: list[Object], options: dict[str, Any]) -> dict[str, Any]:
        """Of a recipe's options or the panel's, which may be another asset's, those that hold for these objects."""
        return options

    def open_input(self, path: Path, up: str) -> Opened:
        """`up` is the axis that points up, in a format that does not say."""
        file = files.open_meshes(path)
        return Opened(file.objects + (file.unpaintable if self.kind.edits_input else []), file, file.files)

    def input_facts(self, obj: Object, options: Any) -> Iterator[Any]:
        """What the job reads of a mesh besides its shape and materials. A batch makes a row again when that changes."""
        return iter(())

    def for_file(self, result: Result) -> Result:
        """The result that the command or a batch writes, with any object that it needs in order to show in a file."""
        return result

    def write(self, result: Result, target: files.Output, up: str = "auto") -> list[str]:
        """The scene holds only the result, or the edited input. `up` is as for `open_input`. Returns notes."""
        return files.add_to(target)

    def options(self, objects: list[Object], recipe: dict[str, Any], given: Mapping[str, Any]) -> Any:
        return self.kind.options.from_keywords(**self.inherited(objects, recipe) | by_name(self.kind.options, given))

    def check(self, objects: list[Object], options: Options) -> None:
        self.check_scene(objects, options)
        interpreter()
        options.models(installed=True)

    def call(self, objects: list[Object], recipe: Recipe | None, given: Mapping[str, Any], wait: bool) -> Result | Job:
        """The body of a public function."""
        options = self.options(objects, recipe_options(recipe, self.kind.options), given)
        self.check(objects, options)
        return scheduler.run(self.steps(objects, options, previews=not wait), wait)

    def open_files(self, path: Path | None, given: dict[str, Any], up: str = "auto") -> Opened:
        """The scene becomes the input, or a mesh file that an option names. That option then names its object."""
        files.clear()
        if path:
            return self.open_input(path, up)
        for name in self.kind.options.referring(Refers.OBJECT):
            if Path(given.get(name, "")).is_absolute():
                given[name] = files.joined(file := files.open_input(Path(given[name]))).name
                return Opened([], file, file.files)
        return Opened()

    def with_input(self, objects: list[Object], given: dict[str, Any]) -> tuple[list[Object], dict[str, Any]]:
        """The `objects` and the options of a job on an input that was opened."""
        if self.kind.edits_input or not objects:
            return objects, given
        return [], given | dict.fromkeys(self.kind.options.referring(Refers.INPUT), objects)


def features() -> dict[str, Feature]:
    return {kind: module.FEATURE for kind, module in feature_list.modules("feature").items()}
