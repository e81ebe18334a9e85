"""The texture job: its options, its request and its result."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gesso_backend.core.data import (
    Floats,
    ImageData,
    Ints,
    Mesh,
    SceneCamera,
    SurfaceAttribute,
    Texture,
    check_job_size,
)
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import (
    MAX_SEED,
    MAX_SIZE,
    Axes,
    NamedTexts,
    Names,
    Refers,
    option,
)
from gesso_backend.core.presets import StyleOptions
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import multi_view_models, texture_generators

PBR_ESTIMATOR = "marigold"
PAINTING_TASKS = ModelTask.VIEW_DENOISER, ModelTask.MULTI_VIEW_GENERATOR, ModelTask.TEXTURE_GENERATOR
MAX_CAMERAS = 160  # more than Gesso ever plans

METHODS = {
    "synced": "Denoise all views together, in agreement at every step",
    "sequential": "Finish one view after another, keeping what is already well painted",
    "interlaced": "Let the views take turns within each step",
}
SYNC_MODES = {
    "auto": "The model's own mix of the two",
    "latent": "Share latents between the views",
    "colour": "Decode the views and share their colours, which is slower",
    "off": "Leave each view to itself",
}
QUALITIES = {
    "full": "Take all the steps",
    "fast": "Take about half of the steps, and leave the last of them unguided",
}
UV_MODES = {
    "auto": "The meshes' own, unless they tile or have no area. Mirrored and stacked islands share their paint",
    "new": "A new map, on which every face has paint of its own",
}
POSES = {
    "auto": "Whichever of the two hides less",
    "current": "As the viewport shows it",
    "rest": "With rigs at rest and shape keys off",
}
FACES = {"all": "Every face", "selected": "Only the faces that are selected in Edit Mode"}
SEAMLESS = {"none": "The meshes stand alone"} | {
    axes: f"Copies can stand end to end along {' and '.join(axes.upper())}"
    for axes in ("x", "y", "z", "xy", "xz", "yz", "xyz")
}


@dataclass(frozen=True)
class TextureOptions(StyleOptions):
    kind = "texture"

    prompt: str = option("Prompt", str, "", "What the surface should look like")
    model: str = option(
        "Model", str, "auto", "The image model; auto is the best installed one that the device can hold"
    )
    size: int = option("Size", int, 2048, "Width and height of each texture, in pixels", limits=(64, MAX_SIZE))
    seed: int | None = option("Seed", int, None, "The same seed paints the same texture", limits=(0, MAX_SEED))
    negative_prompt: str | None = option("Negative prompt", str, None, "What to steer away from")
    views: int | None = option("Views", int, None, "How many cameras paint the whole surface", limits=(1, 32))
    steps: int | None = option("Steps", int, None, "Denoising steps for each view", limits=(1, 150))
    guidance: float | None = option("Guidance", float, None, "How strongly to follow the prompt", limits=(1, 30))
    quality: str = option("Quality", str, "full", "Whether to trade some detail for speed", menu=QUALITIES)
    method: str = option("Method", str, "synced", "How the views come to agree", menu=METHODS)
    sync: str = option("Sync", str, "auto", "Where the synced method makes the views agree", menu=SYNC_MODES)
    refine: bool = option("Refine", bool, True, "Add views of places that are poorly seen, or covered by other parts")
    prompts: tuple[tuple[str, str], ...] = option(
        "Prompts", tuple, (), "Materials' or objects' own prompts, instead of the main one", NamedTexts, flag="--part"
    )
    strength: float | None = option(
        "Restyle", float, None, "Start from the present colours, and change them this much", limits=(0.05, 1)
    )
    faces: str = option("Faces", str, "all", "Which faces to paint", menu=FACES)
    group: str = option("Vertex group", str, "", "Paint only where this vertex group has weight", refers=Refers.DATA)
    mask: str = option(
        "Mask", str, "", "Paint only where this image or colour attribute is white", refers=Refers.PICTURE_OR_DATA
    )
    feather: float = option("Feather", float, 0.5, "How softly a repaint's edge meets the old paint", limits=(0, 1))
    takes: int | None = option("Drafts", int, None, "Paint this many quick drafts, to choose from", limits=(1, 16))
    density: float | None = option(
        "Density", float, None, "Pixels per metre, which then decide each texture's size", limits=(1, 100_000)
    )
    uv: str = option("UVs", str, "auto", "The UV map to paint on", menu=UV_MODES)
    pose: str = option("Pose", str, "auto", "The pose in which to paint", menu=POSES)
    pbr: bool = option("PBR", bool, False, "Take the light out of the colour, and add roughness and metallic")
    normal_map: bool = option("Normal map", bool, False, "Add fine relief, derived from the colour's brightness")
    occlusion: bool = option("Occlusion", bool, False, "Add an ambient occlusion map, derived from the geometry")
    cameras: tuple[str, ...] = option(
        "Cameras",
        tuple,
        (),
        "Paint from these cameras, and keep what they do not see",
        Names,
        most=MAX_CAMERAS,
        refers=Refers.CAMERA,
        flag="--camera",
    )
    detail: float | None = option(
        "Detail", float, None, "Redraw from close up, until a texel has this share of a pixel", limits=(0, 1)
    )
    seamless: str = option(
        "Seamless", str, "none", "Make opposite ends match, for a modular piece", Axes, menu=SEAMLESS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.prompt.strip() or self.prompts or self.reference):
            raise GessoError(Code.OPTION, "The prompt is empty.", 'Describe the surface, such as "mossy stone".')

    @property
    def regional(self) -> bool:
        return bool(self.faces != "all" or self.group or self.mask)

    @property
    def keeps_the_rest(self) -> bool:
        return self.regional or bool(self.cameras)

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        tasks = PAINTING_TASKS if given.get("reference") or defaults.get("reference") else PAINTING_TASKS[:2]
        defaults = catalogue.with_model_for(defaults, *tasks)
        return {name: value for name, value in defaults.items() if name != "density" or "size" not in given}

    def models(self, installed: bool) -> list[str]:
        return [self.candidates()[0].name if installed else self.model, *self.lora_names()]

    def candidates(self) -> list[Model]:
        """The installed models that can do all of this, the best first, each with the parts that it takes."""
        if generator := texture_generators.named(self):
            return [generator]
        if not (multi_view := multi_view_models.able(self)):
            if generators := texture_generators.last_resort(self):
                with suppress(GessoError):
                    return self.denoisers()
            return generators or self.denoisers()
        if self.pbr:
            catalogue.model(PBR_ESTIMATOR).paths()
        if self.model == catalogue.AUTO:
            with suppress(GessoError):  # what the others lack, such as a way to read the reference, is no obstacle
                return multi_view + self.denoisers()
        return multi_view

    def denoisers(self) -> list[Model]:
        """Those of the `candidates` that paint any one view."""
        allowed = catalogue.candidates(ModelTask.VIEW_DENOISER, self.model)
        loras = tuple((catalogue.lora(name), weight) for name, weight in self.loras)
        for file, _ in loras:
            file.require()
            if not (matching := [replace(model, loras=loras) for model in allowed if model.family.name == file.family]):
                cause = f'The LoRA "{file.name}" is for {file.family_label}, and does not fit {allowed[0].label}.'
                raise GessoError(Code.MODEL, cause, "Choose a model and LoRAs of one family.")
            allowed = matching
        if self.pbr:
            catalogue.model(PBR_ESTIMATOR).paths()
        return _with_adapters(allowed) if self.reference else allowed


def _with_adapters(allowed: list[Model]) -> list[Model]:
    """Those that can follow a reference picture, each with the parts that read one."""
    if not (pairs := [(each, catalogue.model(each.family.adapter)) for each in allowed if each.family.adapter]):
        raise GessoError(Code.MODEL, f"{allowed[0].label} cannot follow a reference picture.", "Use SD1.5 or SDXL.")
    if not any(adapter.installed for _, adapter in pairs):
        pairs[0][1].paths()
    return [each.with_parts_of(adapter) for each, adapter in pairs if adapter.installed]


@dataclass(frozen=True)
class Pose:
    """Another shape of a `Mesh`."""

    positions: Floats
    normals: Floats


@dataclass(frozen=True)
class TextureTile:
    """One texture to make. A UDIM image has several."""

    size: int
    init: dict[str, int] = field(default_factory=dict)  # for a repaint in place: each map's present picture


@dataclass(frozen=True)
class TextureRequest:
    """The backend reads no file and no scene: what the options name arrives here as data."""

    mesh: Mesh
    options: TextureOptions
    previews: bool = False
    tiles: list[TextureTile] = field(default_factory=list)  # by default, one of the options' size for each texture
    rest: Pose | None = None  # painted in instead, unless it hides more
    prompts: list[str] = field(default_factory=list)
    prompt_of: Ints | None = None  # (triangles,), into those; None for the options' one prompt
    reference: bytes | ImageData = b""  # a picture file, or the pixels of one that only Blender reads
    pictures: list[ImageData] = field(default_factory=list)
    present: SurfaceAttribute | None = None  # the colours to start from
    region: SurfaceAttribute | None = None  # one channel, from 0 (keep) to 1 (repaint)
    finishing: bool = False  # `present` is a draft, whose look must stay
    alpha: SurfaceAttribute | None = None  # one channel, of 8-bit pictures. Views pass through the holes that it cuts
    labels: Ints | None = None  # (triangles,), counted from 0: the parts, one for each material of each object
    cameras: list[SceneCamera] = field(default_factory=list)
    unit: float = 1.0  # of the mesh, in metres

    def __post_init__(self) -> None:
        if not self.tiles:
            check_job_size(0, self.mesh.texture_count * self.options.size**2)
            self.tiles.extend([TextureTile(self.options.size)] * self.mesh.texture_count)
        check_job_size(len(self.mesh.triangles), sum(tile.size**2 for tile in self.tiles))


@dataclass(frozen=True)
class TextureResult:
    tiles: list[dict[str, Texture]]  # each one's maps. The colour is sRGB, or in the space of the picture under it
    recipe: dict[str, Any]  # the format, the options as they were used, and the models
    notes: list[str]
    thumbnail: bytes = b""  # RGBA, sRGB, THUMBNAIL_SIZE squared, the bottom row first
    unseen: list[int] = field(default_factory=list)  # the request's labels that were to be painted, and are in no view
    untouched: list[int] = field(default_factory=list)  # the tiles that no paint reached


@dataclass(frozen=True)
class PlanRequest:
    """For the cameras that a job would take. It loads no model."""

    job: TextureRequest


@dataclass(frozen=True)
class PlanResult:
    cameras: list[SceneCamera]  # without those that look through something, as no camera of Blender's can
    views: int  # all of them
    work: float  # in steps of one view


KIND = JobKind(
    TextureOptions,
    "paint the visible meshes of a file",
    {TextureRequest: "run", PlanRequest: "planning"},
    (TextureResult, PlanResult),
    verb="paint",
)
