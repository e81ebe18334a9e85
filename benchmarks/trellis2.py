"""The peak memory of each of TRELLIS.2's stages, counted on the shapes of full-size tensors that have no values.

The object is a ball that fills the grid, and then a nest of balls with the 36 million faces of the largest results.
"""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from transformers import DINOv3ViTConfig, DINOv3ViTModel

from benchmarks.assets import SHARED
from benchmarks.memory import AS_IF_FUSED, peak_gb
from gesso_backend.geometry.voxel_index import offsets
from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.models.trellis.v2 import conditioning, vae
from gesso_backend.models.trellis.v2.stages import CELL
from gesso_backend.runtime.devices import GB

CONFIGS = SHARED / "trellis2/configs"
_NEST = (0.5, 0.49, 0.48, 0.46)  # radii, as shares of the grid's side
_REACH = 0.75  # voxels on either side of a surface, which gives as many as a dual grid has
_META = torch.device("meta")


class _UnsearchedVoxels(Voxels):
    @cached_property
    def neighbours(self) -> Tensor:
        """Of the right size, and not filled."""
        return torch.empty(len(self), 27, dtype=torch.int32, device=_META)


@torch.inference_mode()
def main() -> None:
    with AS_IF_FUSED, mock.patch.object(vae, "Voxels", _UnsearchedVoxels):
        for resolution in (512, 1024):
            for radii in (_NEST[:1], _NEST):
                _count(resolution, radii)


def _count(resolution: int, radii: tuple[float, ...]) -> None:
    def near(points: Tensor, side: int) -> Tensor:
        distances = (points + 0.5 - side / 2).norm(dim=-1)
        return torch.stack([(distances - radius * side).abs() < _REACH for radius in radii]).any(0)

    grid = offsets(side := resolution // CELL, torch.device("cpu"))
    cells = voxels = grid[near(grid, side)]
    subdivisions = []
    while (side := 2 * side) <= resolution:
        subdivisions.append(near(possible := vae.children(Voxels(voxels)), side))
        voxels = possible[subdivisions[-1]]
    print(f"{resolution}: {len(cells):,} cells and {len(voxels):,} voxels")

    latents = torch.empty(len(cells), 32, device=_META)
    tokens = torch.empty(1, 5 + (resolution // 16) ** 2, 1024, device=_META)
    with _META:
        dino = DINOv3ViTModel(DINOv3ViTConfig.from_pretrained(CONFIGS / "dinov3-vitl16")).eval()
    picture = torch.empty(1, 3, resolution, resolution, device=_META)
    _show("DINOv3", dino, lambda: conditioning.dinov3_tokens(dino, picture))
    flow = empty_network(CONFIGS / f"ckpts/slat_flow_imgshape2tex_dit_1_3B_{resolution}_bf16", torch.bfloat16)
    on_cells, guided = partial(flow, cells=cells.to(_META), shape=latents), FlowSampling(2, 1, (0, 1), 1)
    _show("Guided flow", flow, lambda: sample(on_cells, latents, FlowCondition([tokens], tokens[:, :1]), guided))
    decoder = empty_network(CONFIGS / "ckpts/tex_dec_next_dc_f16c32_fp16", torch.float16)
    _show("Material decoder", decoder, lambda: decoder(latents, _UnsearchedVoxels(cells), subdivisions))


def empty_network(config: Path, dtype: torch.dtype) -> Any:
    """In the precisions that it is loaded in, and with no values."""
    with _META:
        tensors = checkpoints.build(checkpoints.describe(config)).state_dict()
    with mock.patch.object(checkpoints, "load_file", lambda _: tensors):
        return checkpoints.load(config, dtype)


def _show(name: str, network: Any, work: Callable[[], object]) -> None:
    weights = sum(each.nbytes for each in network.parameters()) / GB
    print(f"  {name}: {weights + peak_gb(work):.1f} GB, of which {weights:.1f} GB are weights", flush=True)
