"""What features ask of a model, for each `ModelTask`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gesso_backend.core.assemblies.proposals import PartInputs, PartProposal
from gesso_backend.core.data import MaterialPoints
from gesso_backend.core.rooms.boxes import Boxes
from gesso_backend.core.rooms.floor_plans import FloorPlan, NamedBoxes
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.core.towns.ground_plans import GroundPlan
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.foreground import Foreground
from gesso_backend.rendering.view import View


@dataclass(frozen=True)
class NoiseLevel:
    """A noisy latent is `alpha * clean + sigma * noise`. Alpha is 0 at the start of some schedules: never divide."""

    timestep: float
    alpha: float
    sigma: float


CLEAN = NoiseLevel(0, 1.0, 0.0)


class Autoencoder(Protocol):
    def encode(self, images: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...


class ViewDenoiser(Autoencoder, Protocol):
    """Images are (views, 3, size, size), sRGB in 0..1; latents are (views, channels, side, side), whose side is
    the size over `vae_scale_factor`. Both are float32, whatever the model computes in.
    """

    channels: int
    vae_scale_factor: int

    @property
    def quick_vae(self) -> Autoencoder:
        """For the same latents, where the picture is not kept."""

    def noise_schedule(self, steps: int) -> list[NoiseLevel]:
        """One for each step, the noisiest first."""

    def batch_size(self) -> int:
        """How many pictures `predict` can take at once. Views whose shot is PACKED share one."""

    def set_reference_image(self, picture: Image.Image, weight: float) -> None:
        """For a model that has the parts of its family's adapter."""

    def conditions(self, views: Sequence[View], prompts: Sequence[str], negative: str) -> Sequence[Any]:
        """For each view, all that `predict` needs and that no step changes."""

    def predict(
        self,
        latents: Tensor,
        level: NoiseLevel,
        conditions: Sequence[Any],
        guidance: float,
        reference: dict[Any, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The clean latents (x0) and the noise (epsilon) that add up to `latents`.

        Given an empty `reference`, it records the first view's features there. All views then attend to those.
        """

    def encode_solid_colour(self, size: int, grey: float) -> Tensor:
        """The latents of one picture that is all grey."""

    def decode_preview(self, latents: Tensor) -> Tensor:
        """A rough `decode` that costs next to nothing."""


class AdaptableDenoiser(ViewDenoiser, Protocol):
    """The base of a model that runs on another, and borrows its UNet."""

    unet: Any  # diffusers'

    def noise_schedule(self, steps: int, own_spacing: bool = False) -> list[NoiseLevel]:
        """With `own_spacing`, the timesteps are those of the model's own scheduler."""

    def encode(self, images: Tensor, noise: Tensor | None = None) -> Tensor:
        """With noise, a sample of the VAE's distribution instead of its mean."""

    def encode_prompts(self, prompts: Sequence[str]) -> Sequence[Any]: ...

    def text_inputs(self, texts: Sequence[Any], size: int) -> dict[str, Any]:
        """The UNet's keywords for a batch of pictures of that size, each with its encoded prompt."""

    def clean_and_noise(self, latents: Tensor, output: Tensor, level: NoiseLevel) -> tuple[Tensor, Tensor]:
        """x0 and epsilon, from the UNet's output."""


@dataclass(frozen=True)
class MultiViewInputs:
    views: Sequence[View]  # from the cameras of the model's settings, in their order
    prompt: str
    negative_prompt: str
    guidances: Sequence[float]  # one for each step
    solver_order: int
    picture: Image.Image | None = None  # the object, cut out as RGBA, for a model that reads one
    picture_weight: float = 1.0


class MultiViewGenerator(Protocol):
    def generate(
        self, inputs: MultiViewInputs, generator: torch.Generator, on_step: Callable[[Callable[[], Tensor]], None]
    ) -> Tensor:
        """(views, 3, size, size), sRGB. After each step, `on_step` gets a function that gives them roughly."""


class TextToImage(Protocol):
    def set_reference_image(self, picture: Image.Image, weight: float) -> None:
        """As a `ViewDenoiser` does."""

    def draw(self, prompt: str, negative_prompt: str, generator: torch.Generator) -> Tensor:
        """(3, size, size), sRGB, by the model's own settings. It reports its own progress."""


class ImageEstimator(Protocol):
    def estimate(self, image: Tensor, generator: torch.Generator) -> Tensor:
        """From sRGB, (3, size, size), to unlit sRGB, roughness and metallic, (5, size, size)."""


@dataclass(frozen=True)
class GeneratedShape:
    """On the CPU and at any scale. An empty generation has neither."""

    shape: TorchTriMesh | None = None
    splats: Splats | None = None
    material: MaterialPoints | None = None  # which lies as the shape does
    is_raw: bool = False  # the shape has no inside or outside: its winding means nothing, and its openings are meant


@dataclass(frozen=True)
class ShapeInputs:
    subject: str | list[Foreground]  # a prompt, or pictures of one object
    blend: str | Foreground | None = None
    blend_weight: float = 0.5
    blockout: TorchTriMesh | None = None  # closed, and spanning -1..1
    steps: int | None = None
    guidance: float | None = None  # on the usual scale, where 1 is none
    splats_suffice: bool = False
    resolution: int | None = None  # one of those in the model's settings


class ShapeGenerator(Protocol):
    def generate(self, inputs: ShapeInputs, seeds: Sequence[int]) -> list[GeneratedShape]:
        """One for each seed. It reports its own progress."""


class TextureGenerator(Protocol):
    def generate_texture(
        self, shape: TorchTriMesh, picture: Foreground, resolution: int, steps: int | None, seed: int
    ) -> Callable[[Tensor], Tensor]:
        """For a welded shape on the CPU that spans -1..1. It reports its own progress.

        The result takes positions on the shape, (points, 3), and gives (points, 6) in the order of `MaterialPoints`.
        """


@dataclass(frozen=True)
class DepthEstimate:
    """On the CPU, at the picture's size, with row 0 at the top. As in Blender, the camera looks along -Z with Y up."""

    depth: Tensor  # (height, width), in metres along the camera's axis; infinite in the sky
    normals: Tensor  # (height, width, 3), in the camera's space
    fov: float  # horizontal, in degrees
    fov_is_assumed: bool = False  # since the picture does not show it


class DepthEstimator(Protocol):
    def estimate_depth(self, image: Tensor, fov: float | None, detail: float) -> DepthEstimate:
        """image: (3, height, width), sRGB. `detail` runs from 0 to 1, over the resolutions that the model knows."""


@dataclass(frozen=True)
class PlanInputs:
    given: GroundPlan  # undecided where the model is to choose
    style: str
    seed: int
    density: float = 1.0  # multiplies the share that the style builds over
    grid: float | None = None  # the share of the streets that run along an axis, in place of the style's


class PlanGenerator(Protocol):
    def generate_plan(self, inputs: PlanInputs, advance: Callable[[float], None]) -> GroundPlan:
        """It has every given cell as it was. `advance` gets each share of the work as that is done."""


class FurnitureProposer(Protocol):
    """What a model would add to one room, as that is now."""

    def class_chances(self) -> NDArray[np.float64]:
        """Of each of the classes of furniture, and last that the room is complete."""

    def propose(self, name: str, count: int, rng: np.random.Generator, sizes: NDArray[np.float64] | None) -> Boxes:
        """Boxes for a piece of that class, the likeliest first. Each has one of the `sizes` (sizes, 3), if given."""


class FurniturePlacer(Protocol):
    def read_room(self, plan: FloorPlan, pieces: NamedBoxes) -> FurnitureProposer: ...


class PartGenerator(Protocol):
    def propose_parts(self, inputs: Sequence[PartInputs], count: int, seed: int) -> list[list[PartProposal]]:
        """For each of the inputs, `count` proposals, the likeliest first. They are neither snapped nor checked."""


class BackgroundRemover(Protocol):
    def remove_background(self, picture: Image.Image) -> Image.Image:
        """The object's alpha, at the picture's size."""
