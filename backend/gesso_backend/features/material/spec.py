"""The material job: maps that repeat without a seam, from a prompt or a photograph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gesso_backend.core.data import ImageData, InputImage
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, Names, Refers, option
from gesso_backend.core.presets import StyleOptions
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.spec import TextureOptions

MAPPINGS = {
    "auto": "A mesh's own UVs if they tile, resized to the scale, and otherwise box mapping",
    "box": "Box mapping, whatever UVs a mesh has",
    "own": "A mesh's own UVs as they are, so that a repeat fills the UV square",
}
_RELIEF = 0.01  # of the scale


@dataclass(frozen=True)
class MaterialOptions(StyleOptions):
    kind = "material"

    prompt: str = option("Prompt", str, "", "What the material is. Beside a photograph, it only guides the mending")
    image: tuple[str, ...] = option(
        "Photograph", tuple, (), "A picture of a flat surface, to make it from", Names, refers=Refers.PICTURE
    )
    model: str = option("Model", str, "auto", "The image model; auto is the best installed one that fits the device")
    size: int = option("Size", int, 1024, "Width and height of each map, in pixels", limits=(64, 4096))
    scale: float = option("Scale", float, 2.0, "The width of one repeat, in metres", limits=(0.001, 10_000))
    seed: int | None = option("Seed", int, None, "The same seed makes the same material", limits=(0, MAX_SEED))
    mapping: str = option("Mapping", str, "auto", "How it lies on meshes", menu=MAPPINGS)
    relief: float | None = option(
        "Relief",
        float,
        None,
        "The height map's range, in metres. Without it, a hundredth of the scale",
        limits=(0, 100),
    )
    invert_height: bool = option("Invert height", bool, False, "Take bright for low, as with pale mortar")
    roughness: float = option("Roughness", float, 0.7, "The mean of the roughness map", limits=(0, 1))
    metallic: float = option("Metallic", float, 0.0, "The value of the metallic map", limits=(0, 1))
    pbr: bool = option("PBR", bool, False, "Take the light out of the colour, and estimate roughness and metallic")
    negative_prompt: str | None = option("Negative prompt", str, None, "What to steer away from")
    steps: int | None = option("Steps", int, None, "Denoising steps of the first pass", limits=(1, 150))
    guidance: float | None = option("Guidance", float, None, "How strongly to follow the prompt", limits=(1, 30))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.prompt.strip() or self.image or self.reference):
            remedy = 'Describe the material, such as "cobblestone", or choose a photograph of it.'
            raise GessoError(Code.OPTION, "There is neither a prompt nor a photograph.", remedy)

    @property
    def relief_metres(self) -> float:
        return _RELIEF * self.scale if self.relief is None else self.relief

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        return catalogue.with_model_for(defaults, ModelTask.VIEW_DENOISER)

    def models(self, installed: bool) -> list[str]:
        return [self.candidates()[0].name if installed else self.model, *self.lora_names()]

    def candidates(self) -> list[Model]:
        return TextureOptions("any", self.model, pbr=self.pbr, **self.styling()).denoisers()


@dataclass(frozen=True)
class MaterialRequest:
    options: MaterialOptions
    photograph: InputImage | None = None
    reference: bytes | ImageData = b""  # see `TextureRequest`


@dataclass(frozen=True)
class MaterialResult:
    maps: dict[str, bytes]  # 8-bit PNG files. The colour is first and in sRGB, and the others are data
    recipe: dict[str, Any]
    notes: list[str]
    thumbnail: bytes  # see `TextureResult`


KIND = JobKind(
    MaterialOptions,
    "make a tileable material from a prompt or a photograph",
    {MaterialRequest: "run"},
    (MaterialResult,),
    product="a material",
    verb="cover",
    input_is_optional=True,
    picture_input="image",
)
