"""The options of a job, defined once for the panel, the Python call and the command line."""

import difflib
import secrets
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.option_kinds import NamedTexts, Option, WeightedNames
from gesso_backend.core.presets import style_menu

MAX_WEIGHT = 4  # of a LoRA, either way
MAX_SEED = 2**31 - 1  # the largest that Blender's integer properties hold
MAX_SIZE = 8192


def seed_or_random(seed: int | None) -> int:
    return secrets.randbelow(MAX_SEED + 1) if seed is None else seed


def option(label: str, kind: type, default: Any, help: str, form: type[Option] = Option, **constraints: Any) -> Any:
    return field(default=default, metadata={"option": form(label, kind, default, help, **constraints)})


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
    "full": "Run the whole model at every step",
    "fast": "Guide only the middle steps, and reuse the model's deep features between steps",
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


@dataclass(frozen=True)
class Options:
    """Of any kind of job. Each field is made by `option`."""

    kind: ClassVar[str]  # as its recipes name it
    files: ClassVar[tuple[str, ...]]  # the options that name pictures

    def __post_init__(self) -> None:
        for name, definition in self.definitions().items():
            object.__setattr__(self, name, definition.checked(getattr(self, name)))

    @classmethod
    def definitions(cls) -> dict[str, Option]:
        return {entry.name: entry.metadata["option"] for entry in fields(cls)}

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        known = list(cls.definitions())
        for name in keywords.keys() - known:
            near = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"The options are {', '.join(known)}."
            raise GessoError(Code.OPTION, f"There is no option named {name}.", remedy)
        return cls(**keywords)


@dataclass(frozen=True)
class TextureOptions(Options):
    kind, files = "texture", ("reference",)

    prompt: str = option("Prompt", str, "", "What the surface should look like")
    model: str = option("Model", str, "auto", "The painter; auto is the best installed one that the device can hold")
    size: int = option("Size", int, 2048, "Width and height of each texture, in pixels", limits=(64, MAX_SIZE))
    seed: int | None = option("Seed", int, None, "The same seed paints the same texture", limits=(0, MAX_SEED))
    negative_prompt: str | None = option("Negative prompt", str, None, "What to steer away from")
    views: int | None = option("Views", int, None, "How many cameras paint the whole surface", limits=(1, 32))
    steps: int | None = option("Steps", int, None, "Denoising steps for each view", limits=(1, 150))
    guidance: float | None = option("Guidance", float, None, "How strongly to follow the prompt", limits=(1, 30))
    quality: str = option("Quality", str, "full", "Whether to trade some detail for speed", menu=QUALITIES)
    method: str = option("Method", str, "synced", "How the views come to agree", menu=METHODS)
    sync: str = option("Sync", str, "auto", "Where the synced method makes the views agree", menu=SYNC_MODES)
    refine: bool = option("Refine", bool, True, "Repaint poorly seen places with closer cameras")
    loras: tuple[tuple[str, float], ...] = option(
        "LoRAs", tuple, (), "Your own LoRAs, with weights", WeightedNames, limits=(-MAX_WEIGHT, MAX_WEIGHT)
    )
    prompts: tuple[tuple[str, str], ...] = option(
        "Prompts", tuple, (), "Prompts for materials or objects, which they take instead of the main one", NamedTexts
    )
    style: str = option("Style", str, "none", "Words that are added to every prompt", menu=style_menu)
    reference: str = option("Reference", str, "", "A picture whose look the paint should take")
    reference_weight: float = option("Influence", float, 0.6, "How strongly to follow that picture", limits=(0, 1.5))
    strength: float | None = option(
        "Restyle", float, None, "Start from the present colours, and change them this much", limits=(0.05, 1)
    )
    faces: str = option("Faces", str, "all", "Which faces to paint", menu=FACES)
    group: str = option("Vertex group", str, "", "Paint only where this vertex group has weight")
    mask: str = option("Mask", str, "", "Paint only where this image or colour attribute is white")
    takes: int | None = option("Drafts", int, None, "Paint this many quick drafts, to choose from", limits=(1, 16))
    density: float | None = option(
        "Density", float, None, "Pixels per metre, which then decide each texture's size", limits=(1, 100_000)
    )
    uv: str = option("UVs", str, "auto", "The UV map to paint on", menu=UV_MODES)
    pose: str = option("Pose", str, "auto", "The pose in which to paint", menu=POSES)
    pbr: bool = option("PBR", bool, False, "Take the light out of the colour, and add roughness and metallic")
    normal_map: bool = option("Normal map", bool, False, "Add fine relief, derived from the colour's brightness")
    occlusion: bool = option("Occlusion", bool, False, "Add an ambient occlusion map, derived from the geometry")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.prompt.strip() or self.prompts or self.reference):
            raise GessoError(Code.OPTION, "The prompt is empty.", 'Describe the surface, such as "mossy stone".')

    @property
    def regional(self) -> bool:
        return bool(self.faces != "all" or self.group or self.mask)
