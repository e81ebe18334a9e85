"""The options of a job, defined once for the panel, the Python call and the command line."""

import difflib
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from gesso_backend.core.errors import Code, GessoError

MAX_PROMPT_LENGTH = 4000
MAX_WEIGHT = 4  # of a LoRA, either way
MAX_SEED = 2**31 - 1  # the largest that Blender's integer properties hold


@dataclass(frozen=True)
class Option:
    """One setting. A default of None leaves the choice to Gesso or the model."""

    label: str
    kind: type
    default: Any
    help: str
    limits: tuple[float, float] | None = None
    choices: Mapping[str, str] | None = None  # value: what it does

    def checked(self, value: Any) -> Any:
        """The value as a plain `kind`, so that numpy's numbers serve too."""
        if value is None and self.default is None:
            return None
        if not self._accepts(value):
            shown = f"{len(value):,} characters" if isinstance(value, str) and len(value) > 60 else repr(value)
            raise GessoError(Code.OPTION, f"{self.label} must be {self._expectation()}, not {shown}.")
        return self.kind(value)

    def _accepts(self, value: Any) -> bool:
        if self.limits:
            family = numbers.Integral if self.kind is int else numbers.Real
            low, high = self.limits
            return isinstance(value, family) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]
        if self.kind is bool:
            return isinstance(value, bool)
        return isinstance(value, str) and (value in self.choices if self.choices else len(value) <= MAX_PROMPT_LENGTH)

    def _expectation(self) -> str:
        if self.limits:
            return f"a {'whole ' * (self.kind is int)}number from {self.limits[0]} to {self.limits[1]}"
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        return "True or False" if self.kind is bool else f"text of at most {MAX_PROMPT_LENGTH:,} characters"


@dataclass(frozen=True)
class WeightedNames(Option):
    """A name, "name:weight", a list of those, or a mapping from names to weights. It is kept as pairs."""

    def checked(self, value: Any) -> tuple[tuple[str, float], ...]:
        entries = value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value
        try:
            pairs = dict(_weighted(entry) if isinstance(entry, str) else entry for entry in entries or ())
        except (TypeError, ValueError):
            pairs = {None: None}
        if not all(isinstance(name, str) for name in pairs):
            raise GessoError(Code.OPTION, f"{self.label} must be names, each with a weight or none, not {value!r:.60}.")
        return tuple(
            (name, Option(f'The weight of "{name}"', float, 1, "", self.limits).checked(weight))
            for name, weight in pairs.items()
        )


def _weighted(text: str) -> tuple[str, float]:
    name, colon, weight = text.rpartition(":")
    return (name.strip(), float(weight.replace(",", "."))) if colon else (text.strip(), 1.0)


def option(label: str, kind: type, default: Any, help: str, **constraints: Any) -> Any:
    definition = (WeightedNames if kind is tuple else Option)(label, kind, default, help, **constraints)
    return field(default=default, metadata={"option": definition})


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


@dataclass(frozen=True)
class TextureOptions:
    prompt: str = option("Prompt", str, "", "What the surface should look like")
    model: str = option("Model", str, "auto", "The painter; auto is the best installed one that the device can hold")
    size: int = option("Size", int, 2048, "Width and height of each texture, in pixels", limits=(64, 8192))
    seed: int | None = option("Seed", int, None, "The same seed paints the same texture", limits=(0, MAX_SEED))
    negative_prompt: str | None = option("Negative prompt", str, None, "What to steer away from")
    views: int | None = option("Views", int, None, "How many cameras paint the whole surface", limits=(1, 32))
    steps: int | None = option("Steps", int, None, "Denoising steps for each view", limits=(1, 150))
    guidance: float | None = option("Guidance", float, None, "How strongly to follow the prompt", limits=(1, 30))
    method: str = option("Method", str, "synced", "How the views come to agree", choices=METHODS)
    sync: str = option("Sync", str, "auto", "Where the synced method makes the views agree", choices=SYNC_MODES)
    refine: bool = option("Refine", bool, True, "Repaint poorly seen places with closer cameras")
    loras: tuple[tuple[str, float], ...] = option(
        "LoRAs", tuple, (), "Your own LoRAs, with weights", limits=(-MAX_WEIGHT, MAX_WEIGHT)
    )

    def __post_init__(self) -> None:
        for name, definition in self.definitions().items():
            object.__setattr__(self, name, definition.checked(getattr(self, name)))
        if not self.prompt.strip():
            raise GessoError(Code.OPTION, "The prompt is empty.", 'Describe the surface, such as "mossy stone".')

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
