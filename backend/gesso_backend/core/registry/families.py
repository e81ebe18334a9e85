"""What a family of models says about itself, and the list of families. None of it needs torch."""

import importlib
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

# In `models`, each with a family.py.
_PACKAGES = (
    "stable_diffusion",
    "mv_adapter",
    "trellis",
    "marigold",
    "birefnet",
    "moge",
    "pyramid_diffusion",
    "atiss",
    "part_diffusion",
)
_FEWEST_UNDISTILLED_STEPS = 10


class ModelTask(Enum):
    """Each has a protocol in `models.protocols`. The value is what a message calls such a model."""

    VIEW_DENOISER = "image model"
    MULTI_VIEW_GENERATOR = "multi-view model"
    TEXTURE_GENERATOR = "texture generator"
    TEXT_TO_IMAGE = "text-to-image model"
    SHAPE_GENERATOR = "shape generator"
    IMAGE_ESTIMATOR = "estimator"
    DEPTH_ESTIMATOR = "depth estimator"
    PLAN_GENERATOR = "town model"
    FURNITURE_PLACER = "room model"
    PART_GENERATOR = "part model"
    BACKGROUND_REMOVER = "background remover"


@dataclass(frozen=True)
class Family:
    name: str  # in the manifest, and in the list of the user's models
    label: str
    tasks: tuple[ModelTask, ...]
    loader: str  # "module:name" of what makes a `LoadedModel` from the model, the cache and a reporter
    precisions: tuple[str, ...] = ("float32",)  # that it runs in, as torch names them
    offloads_layers: bool = True  # else each of its networks is on the device whole
    stays_loaded: bool = False  # until another that stays is wanted. For models that are slow to load
    settings: type | None = None  # of its manifest entries
    adapter: str = ""  # the model that lets it follow a reference picture
    user_files: str = ""  # the module that finds the user's own files of it. See `stable_diffusion.user_files`
    runs_on: str = ""  # the model whose networks it borrows. The user's checkpoints of that family serve too


@dataclass(frozen=True, kw_only=True)
class SamplingDefaults:
    steps: int
    guidance: float
    fast_share: float = 0.55  # of the steps, that fast quality takes
    shortened: bool = False  # a job has cut the steps down, for a draft or for fast quality
    guided_until: float = 1.0  # a share of the steps

    @property
    def may_be_distilled(self) -> bool:
        """Such a model needs all of its few steps, each taken as it was trained. No file says whether it is one."""
        return self.steps < _FEWEST_UNDISTILLED_STEPS and not self.shortened

    @property
    def solver_order(self) -> int:
        return 1 if self.may_be_distilled else 2

    def guidance_at(self, step: int) -> float:
        return self.guidance if step < self.guided_until * self.steps else 1.0

    def unless_given(self, options: object) -> dict[str, Any]:
        """The settings that a job's options can replace, each as the job will use it."""
        given = {name: getattr(options, name) for name in ("steps", "guidance", "negative_prompt")}
        return {name: getattr(self, name) if value is None else value for name, value in given.items()}


@dataclass(frozen=True)
class DenoiserSettings(SamplingDefaults):
    """Of any family of view denoisers."""

    view_size: int  # pixels
    controlnet_conditioning_scale: float  # the depth ControlNet's strength
    tflop: float  # for each step of one view, with guidance if it uses that. Only for the time that a job expects
    sync_power: float  # views are weighted by cos to this power; the higher, the more the best one leads
    latent_sync_until: float  # a share of the steps
    colour_syncs: int  # how many syncs in colour follow those
    grey_background_until: float  # a share of the steps; it costs contrast, so 0 suits a model that paints no scenery
    prompt_suffix: str = ""
    background_prompt: str = ""  # follows that, in a view of an object
    negative_prompt: str = ""
    darkest_depth: float = 0  # above 0 for a model that takes all that is darker for the background
    detail_strength: float = 0.4  # of close views. Tiled upscalers advise about 0.35 for Stable Diffusion
    negative_front_view: bool = False  # side and back views are steered away from "front view", against second faces
    trailing: bool = False  # the timesteps start at the very last, as a few-step model was trained


@dataclass(frozen=True)
class MultiViewSettings(SamplingDefaults):
    """Of any family of multi-view generators, which states its orthographic cameras in a subclass."""

    directions: ClassVar[tuple[tuple[float, float], ...]]  # each view's azimuth and elevation, as a `Camera` has them
    frame_width: ClassVar[float]  # where the longest side of the surface's box is 2

    view_size: int  # pixels
    tflop: float  # as for a view denoiser
    reads_picture: bool = False  # it then needs one
    empty_prompt: str = ""  # stands in for one
    prompt_suffix: str = ""
    negative_prompt: str = ""

    @property
    def solver_order(self) -> int:
        """With all its steps, it samples as its authors do."""
        return 2 if self.shortened else 1


@dataclass(frozen=True)
class ShapeSettings:
    """Of any family of shape generators."""

    makes_splats: bool = False
    via_picture: bool = False  # when it is chosen by name, a prompt is drawn for it
    # If it has a choice: voxels along the side, and the gigabytes that those need in all, in half precision.
    resolutions: dict[str, float] = field(default_factory=dict)


@cache
def families() -> dict[str, Family]:
    """By name. An entry of the manifest that names none only adds parts to other models."""
    modules = [importlib.import_module(f"gesso_backend.models.{package}.family") for package in _PACKAGES]
    return {family.name: family for module in modules for family in module.FAMILIES} | {"": Family("", "", (), "")}


@cache
def user_file_readers() -> list[ModuleType]:
    names = dict.fromkeys(family.user_files for family in families().values() if family.user_files)
    return [importlib.import_module(name) for name in names]
