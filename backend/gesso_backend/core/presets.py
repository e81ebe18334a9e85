"""The styles and the engines' texture layouts, from presets.json, and the options that choose a style."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Options, Refers, WeightedNames, option

MAX_WEIGHT = 4  # of a LoRA, either way


@dataclass(frozen=True)
class Style:
    description: str
    prompt: str = ""
    negative_prompt: str = ""


@dataclass(frozen=True)
class Engine:
    description: str
    formats: list[str]  # of its meshes. The first is the usual one
    template: str
    files: dict[str, list[str]]  # what {map} stands for: the channels of that file, where "1-" inverts one

    @property
    def label(self) -> str:
        return self.description.partition(":")[0]


@dataclass(frozen=True)
class Presets:
    styles: dict[str, Style]
    engines: dict[str, Engine]


@cache
def presets() -> Presets:
    return records.read(Presets, Path(__file__).with_suffix(".json"))


def engine_named(preset: str) -> Engine:
    if preset not in presets().engines:
        raise GessoError(Code.OPTION, f"The preset must be one of {', '.join(presets().engines)}, not {preset!r:.40}.")
    return presets().engines[preset]


def preset_for(name: str, preset: str | None) -> str:
    """The one that is given, if its engine reads a file of that name, or else the first whose engine does."""
    allowed = {preset: engine_named(preset)} if preset else presets().engines
    if able := [each for each, engine in allowed.items() if Path(name).suffix.lower() in engine.formats]:
        return able[0]
    formats = " or ".join(dict.fromkeys(suffix for engine in allowed.values() for suffix in engine.formats))
    cause = f"{name} is not a kind of file that Gesso exports{f' for {allowed[preset].label}' if preset else ''}."
    raise GessoError(Code.FILE, cause, f"Use {formats}.")


def style_menu() -> dict[str, str]:
    return {name: style.description for name, style in presets().styles.items()}


@dataclass(frozen=True, kw_only=True)
class StyleOptions(Options):
    """What gives a set of assets one look. Paint, pictures, materials, meshes and splats all take these."""

    style: str = option("Style", str, "none", "Words that are added to every prompt", menu=style_menu)
    reference: str = option(
        "Reference", str, "", "A picture whose look the paint should take", refers=Refers.PICTURE_FILE
    )
    reference_weight: float = option("Influence", float, 0.6, "How strongly to follow that picture", limits=(0, 1.5))
    loras: tuple[tuple[str, float], ...] = option(
        "LoRAs",
        tuple,
        (),
        "Your own LoRAs, with weights",
        WeightedNames,
        limits=(-MAX_WEIGHT, MAX_WEIGHT),
        flag="--lora",
    )

    @property
    def is_styled(self) -> bool:
        return bool(self.style != "none" or self.reference or self.loras)

    @property
    def style_words(self) -> Style:
        return presets().styles[self.style]

    def styling(self) -> dict[str, Any]:
        """As keywords for another kind's options."""
        return {name: getattr(self, name) for name in StyleOptions.definitions()}

    def lora_names(self) -> list[str]:
        """For `models`."""
        return [*map(str, sorted(self.loras))]
