"""The models that Gesso offers, from models_manifest.json."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from gesso_backend.core import paths, records
from gesso_backend.core.registry.hub_repos import HubRepo


@dataclass(frozen=True)
class DenoiserSettings:
    view_size: int  # pixels
    steps: int
    guidance: float
    controlnet_conditioning_scale: float  # the depth ControlNet's strength
    sync_power: float  # views are weighted by cos to this power; the higher, the more the best one leads
    latent_sync_until: float  # a share of the steps
    colour_syncs: int  # how many syncs in colour follow those
    grey_background_until: float  # a share of the steps; it costs contrast, so 0 suits a model that paints no scenery
    prompt_suffix: str = ""
    negative_prompt: str = ""
    negative_front_view: bool = False  # side and back views are steered away from "front view", against second faces
    trailing: bool = False  # the timesteps start at the very last, as a few-step model was trained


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


@dataclass(frozen=True)
class ModelSpec:
    label: str
    description: str
    family: str
    memory: Memory
    sources: dict[str, str]  # role: a key of the manifest's sources
    settings: DenoiserSettings | None = None  # for an image model
    words: dict[str, list[str]] = field(default_factory=dict)  # kind: groups of synonyms; empty if it knows any word
    # A shape generator reads "pictures" and "prompts" with the source in that role, or else with the model named here.
    encoders: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifest:
    format: Literal[1]
    sources: dict[str, HubRepo]
    models: dict[str, ModelSpec]  # the best first

    def __post_init__(self) -> None:
        for name, spec in self.models.items():
            if unknown := set(spec.sources.values()) - self.sources.keys():
                raise ValueError(f"{name} needs the source {min(unknown)!r:.40}, which is not listed")


@cache
def manifest() -> Manifest:
    return records.read(Manifest, paths.packaged("models_manifest.json"))
