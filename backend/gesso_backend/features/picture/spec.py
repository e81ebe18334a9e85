"""The picture job: an object on a plain background, to generate a mesh from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gesso_backend.core.data import ImageData
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, option
from gesso_backend.core.presets import StyleOptions
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.spec import TextureOptions


@dataclass(frozen=True)
class PictureOptions(StyleOptions):
    kind = "picture"

    prompt: str = option("Prompt", str, "", "The object to draw")
    model: str = option("Model", str, "auto", "The image model; auto is the best installed one that can draw objects")
    seed: int | None = option("Seed", int, None, "The same seed draws the same picture", limits=(0, MAX_SEED))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.prompt.strip():
            raise GessoError(Code.OPTION, "The prompt is empty.", 'Describe the object, such as "a wooden chair".')

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        return catalogue.with_model_for(defaults, ModelTask.VIEW_DENOISER)

    def models(self, installed: bool) -> list[str]:
        return [self.candidates()[0].name if installed else self.model, *self.lora_names()]

    def candidates(self) -> list[Model]:
        """The installed image models that can draw an object, the best first."""
        allowed = TextureOptions("any", self.model, **self.styling()).denoisers()
        if not (able := [model for model in allowed if ModelTask.TEXT_TO_IMAGE in model.family.tasks]):
            cause = "The starter image model paints materials, and cannot draw an object."
            raise GessoError(Code.MODEL, cause, "Install and choose SD1.5 or SDXL, or give a picture of your own.")
        return able


@dataclass(frozen=True)
class PictureRequest:
    options: PictureOptions
    reference: bytes | ImageData = b""  # see `TextureRequest`


@dataclass(frozen=True)
class PictureResult:
    file: bytes  # PNG
    recipe: dict[str, Any]


KIND = JobKind(
    PictureOptions,
    "draw an object on a plain background",
    {PictureRequest: "run"},
    (PictureResult,),
    product="a picture",
    formats=(".png",),
    has_maps=False,
)
