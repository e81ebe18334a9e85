"""The models that Gesso offers, from models_manifest.json."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from gesso_backend.core import paths, records
from gesso_backend.core.registry.families import families
from gesso_backend.core.registry.hub_repos import HubRepo


@dataclass(frozen=True)
class Memory:
    """In gigabytes, in half precision."""

    weights: float
    working: float  # beside the weights, for one view at a time and a tiled VAE
    view: float = 0  # what each further view in a batch adds
    whole_vae: float = 0  # what a VAE without tiling adds

    @property
    def resident(self) -> float:
        return self.weights + self.working


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """What a `Model` takes from the manifest as it is."""

    label: str
    description: str
    memory: Memory
    settings: Any = None  # of the family's own class
    words: dict[str, list[str]] = field(default_factory=dict)  # kind: groups of synonyms; empty if it knows any word
    # A shape generator reads "pictures" and "prompts" with the source in that role, or else with the model named here.
    encoders: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelSpec(ModelInfo):
    sources: dict[str, str]  # role: a key of the manifest's sources
    family: str = ""

    def __post_init__(self) -> None:
        if self.family not in families():
            raise ValueError(f"{self.family!r:.40} is no family of models")
        if (kind := families()[self.family].settings) and not isinstance(self.settings, kind):
            object.__setattr__(self, "settings", records.build(kind, self.settings, "settings"))


@dataclass(frozen=True)
class Manifest:
    format: Literal[1]
    sources: dict[str, HubRepo]
    models: dict[str, ModelSpec]  # the best first
    # For each purpose, the models to recommend, the best first. Each has the gigabytes that a GPU needs for it to be
    # worth the download, in half precision. One with 0 is quick enough on a processor too.
    recommended: dict[str, dict[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, spec in self.models.items():
            if unknown := set(spec.sources.values()) - self.sources.keys():
                raise ValueError(f"{name} needs the source {min(unknown)!r:.40}, which is not listed")
        if unknown := {name for choices in self.recommended.values() for name in choices} - self.models.keys():
            raise ValueError(f"{min(unknown)!r:.40} is recommended, and is not listed")


@cache
def manifest() -> Manifest:
    return records.read(Manifest, paths.packaged("models_manifest.json"))
