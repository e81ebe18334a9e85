"""The project job: a picture laid on meshes from a camera, as a decal or as concept art."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gesso_backend.core.data import InputImage, SceneCamera
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, MAX_SIZE, Refers, option
from gesso_backend.core.presets import StyleOptions
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest, TextureResult


@dataclass(frozen=True)
class ProjectOptions(StyleOptions):
    kind = "project"

    image: str = option("Picture", str, "", "The picture to lay on the meshes, with its alpha", refers=Refers.PICTURE)
    camera: str = option(
        "Camera", str, "", "Where it comes from; by default the viewport, or the scene's camera", refers=Refers.CAMERA
    )
    scale: float = option("Scale", float, 1.0, "The picture's size, against the camera's frame", limits=(0.001, 100))
    fill: str = option("Fill", str, "", "A prompt for all that the picture does not cover, which otherwise stays")
    model: str = option("Model", str, "auto", "The image model for the fill")
    size: int = option("Size", int, 2048, "Width and height of each new texture, in pixels", limits=(64, MAX_SIZE))
    detail: float | None = option("Detail", float, None, "How far close views sharpen the fill", limits=(0, 1))
    seed: int | None = option("Seed", int, None, "The same seed paints the same fill", limits=(0, MAX_SEED))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.image.strip():
            raise GessoError(
                Code.OPTION, "There is no picture to project.", "Choose a file, or one of Blender's images."
            )

    def as_texture(self) -> TextureOptions:
        """By which the meshes are read, and the fill is painted."""
        if self.fill.strip():
            return TextureOptions(self.fill, self.model, self.size, self.seed, detail=self.detail, **self.styling())
        return TextureOptions("-", size=self.size, cameras=(self.camera,))

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        return catalogue.with_model_for(defaults, ModelTask.VIEW_DENOISER)

    def models(self, installed: bool) -> list[str]:
        if not self.fill.strip():
            return []
        return [self.as_texture().denoisers()[0].name if installed else self.model, *self.lora_names()]


@dataclass(frozen=True)
class ProjectRequest:
    options: ProjectOptions
    texture: TextureRequest
    picture: InputImage
    camera: SceneCamera


KIND = JobKind(
    ProjectOptions,
    "lay a picture on the visible meshes of a file",
    {ProjectRequest: "run"},
    (TextureResult,),
    verb="project onto",
    aliases=("decal",),
)
