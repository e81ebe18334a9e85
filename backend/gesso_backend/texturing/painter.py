"""What the texturing engine asks of an image model."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor

from gesso_backend.core.noise_levels import Effort, NoiseLevel
from gesso_backend.geometry.view import View


class Painter(Protocol):
    """Images are (views, 3, size, size), sRGB in 0..1; latents are (views, channels, size / stride, size / stride).

    Both are float32, whatever the model computes in.
    """

    channels: int
    stride: int

    def levels(self, steps: int) -> list[NoiseLevel]:
        """One for each step, the noisiest first."""

    def chunk_size(self) -> int:
        """How many views `predict` can take at once."""

    def conditions(self, views: Sequence[View], prompts: Sequence[str], negative: str) -> Sequence[Any]:
        """For each view, all that `predict` needs and that no step changes."""

    def predict(
        self,
        latents: Tensor,
        level: NoiseLevel,
        conditions: Sequence[Any],
        guidance: float,
        reference: dict[Any, Tensor] | None = None,
        effort: Effort = Effort.WHOLE,
    ) -> tuple[Tensor, Tensor]:
        """The clean latents (x0) and the noise (epsilon) that add up to `latents`.

        Given an empty `reference`, it records the first view's features there. All views then attend to those.
        """

    def encode(self, images: Tensor) -> Tensor: ...

    def plain(self, size: int, grey: float) -> Tensor:
        """The latents of one picture that is all grey."""

    def decode(self, latents: Tensor) -> Tensor: ...

    def sketch(self, latents: Tensor) -> Tensor:
        """A rough `decode` that costs next to nothing."""
