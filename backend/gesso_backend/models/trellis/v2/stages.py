"""The stages of TRELLIS.2, each of which has one network on the device at a time."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import Tensor

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.geometry.voxel_index import distinct
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.models.trellis.v2.dual_grid import extract_mesh
from gesso_backend.models.trellis.v2.vae import subdivisions_to
from gesso_backend.models.trellis.v2.voxeliser import DualGrid
from gesso_backend.runtime.failures import finite

COARSE, FINE = 512, 1024  # what each flow was trained on: the side of its grid in voxels, and of its picture in pixels
CELL = 16  # voxels along the side of a latent's cell
_CASCADE_TOKENS = 49_152
_MOST_TOKENS = 98_304  # three times what the fine flows were trained on


def published_sampling(sampler: Mapping[str, Any]) -> FlowSampling:
    """From a sampler's entry in pipeline.json."""
    given = sampler["params"]
    timing = given["guidance_interval"], given["rescale_t"]
    rescale = given["guidance_rescale"], sampler["args"]["sigma_min"]
    return FlowSampling(given["steps"], given["guidance_strength"] - 1, *timing, *rescale)


def cascade_cells(voxels: Tensor, coarse: int, resolution: int, most: int = _CASCADE_TOKENS) -> tuple[Tensor, int]:
    """The finer grid's cells that hold the coarse shape's voxels, and its resolution, lowered if they are too many."""
    while True:
        cells = distinct((2 * voxels + 1) * (resolution // CELL) // (2 * coarse))[0]
        if len(cells) < most or resolution <= FINE:
            return cells, resolution
        resolution -= 128


@dataclass(frozen=True)
class StructuredLatents:
    cells: Tensor  # (cells, 3) integers, sorted
    shape: Tensor  # (cells, channels), raw, which is how the encoder and the decoders have them
    resolution: int  # of the voxels that they decode to


@dataclass(frozen=True)
class Stages:
    arguments: Mapping[str, Any]  # of pipeline.json
    network: Callable[[str], AbstractContextManager[Any]]  # by its role there
    conditions: Mapping[int, FlowCondition]  # by the picture's size
    noise: Callable[[tuple[int, ...]], Tensor]  # of these sizes, on the device
    steps: int | None = None
    guidance: float | None = None
    on_step: Callable[[Tensor], None] = lambda _: None

    def sampling(self, stage: str) -> FlowSampling:
        """The material's is published without guidance, and stays so."""
        published = published_sampling(self.arguments[f"{stage}_sampler"])
        strength = self.guidance - 1 if self.guidance and published.cfg_strength else published.cfg_strength
        return replace(published, steps=self.steps or published.steps, cfg_strength=strength)

    def structure(self, side: int) -> Tensor:
        """The occupied cells of a grid with this many along its side, which is coarser than the decoder's."""
        with self.network("sparse_structure_flow_model") as flow:
            noise = self.noise((1, flow.config.in_channels, *[flow.config.resolution] * 3))
            latents = sample(flow, noise, self.conditions[COARSE], self.sampling("sparse_structure"), 1, self.on_step)
        with self.network("sparse_structure_decoder") as decoder:
            occupied = finite(decoder(latents))[0, 0] > 0
        return distinct(occupied.nonzero() // (len(occupied) // side))[0]

    def shape(self, cells: Tensor, resolution: int) -> StructuredLatents:
        """Above the coarse resolution, the first shape only tells the second which cells it has."""
        latents = self._sampled("shape_slat", COARSE, cells)
        if resolution > COARSE:
            with self.network("shape_slat_decoder") as decoder:
                voxels = decoder(latents, Voxels(cells), only_voxels=True)[1]
            cells, resolution = cascade_cells(voxels, COARSE, resolution)
            if len(cells) > _MOST_TOKENS:
                cause = f"The shape fills {len(cells):,} cells at {resolution}, and the limit is {_MOST_TOKENS:,}."
                raise GessoError(Code.MODEL, cause, f"Choose the resolution {COARSE}, or a simpler picture.")
            latents = self._sampled("shape_slat", FINE, cells)
        return StructuredLatents(cells, latents, resolution)

    def material(self, latents: StructuredLatents) -> Tensor:
        """Raw latents on the shape's cells."""
        mean, deviation = self._statistics("shape_slat", latents.shape)
        size = COARSE if latents.resolution == COARSE else FINE
        return self._sampled("tex_slat", size, latents.cells, (latents.shape - mean) / deviation)

    def decoded(self, latents: StructuredLatents, material: Tensor) -> tuple[TorchTriMesh, Tensor, Tensor]:
        """The raw mesh, and what `_values` gives for its vertices."""
        with self.network("shape_slat_decoder") as decoder:
            outputs, voxels, subdivisions = decoder(latents.shape, Voxels(latents.cells))
        mesh = extract_mesh(finite(outputs), voxels, latents.resolution)
        del outputs, voxels  # a gigabyte of the largest shapes, which the next decoder needs
        return mesh, *self._values(material, latents.cells, subdivisions)

    def encoded(self, grid: DualGrid, resolution: int) -> StructuredLatents:
        """Of a mesh that exists. `grid` is on the device."""
        with self.network("shape_slat_encoder") as encoder:
            latents, cells = encoder(grid.vertices, grid.flags, Voxels(grid.voxels))
        return StructuredLatents(cells.coordinates, finite(latents), resolution)

    def decoded_on(self, grid: DualGrid, latents: StructuredLatents, material: Tensor) -> tuple[Tensor, Tensor]:
        """What `_values` gives for the voxels that were encoded, in another order."""
        return self._values(material, latents.cells, subdivisions_to(Voxels(grid.voxels), CELL.bit_length() - 1))

    def _values(self, material: Tensor, cells: Tensor, subdivisions: list[Tensor]) -> tuple[Tensor, Tensor]:
        """(voxels, 6), not clamped: base colour in sRGB, metallic, roughness and alpha. Then those voxels."""
        with self.network("tex_slat_decoder") as decoder:
            outputs, voxels, _ = decoder(material, Voxels(cells), subdivisions)
        return finite(outputs) / 2 + 0.5, voxels

    def _sampled(self, stage: str, size: int, cells: Tensor, shape: Tensor | None = None) -> Tensor:
        """Raw latents."""
        latents = self.noise((len(cells), len(self.arguments[f"{stage}_normalization"]["mean"])))
        if len(cells):
            with self.network(f"{stage}_flow_model_{size}") as flow:
                on_cells = partial(flow, cells=cells, shape=shape)
                latents = sample(on_cells, latents, self.conditions[size], self.sampling(stage), 1, self.on_step)
        mean, deviation = self._statistics(stage, latents)
        return finite(latents) * deviation + mean

    def _statistics(self, stage: str, like: Tensor) -> tuple[Tensor, Tensor]:
        published = self.arguments[f"{stage}_normalization"]
        return like.new_tensor(published["mean"]), like.new_tensor(published["std"])
