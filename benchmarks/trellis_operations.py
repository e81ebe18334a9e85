"""The tensor operations and the arithmetic of both TRELLIS models' stages, counted on full-size tensors' shapes.

On a GPU each operation launches a kernel, and at these sizes the launches take longer than the arithmetic.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import trellis, trellis2
from benchmarks.memory import OnShapes
from gesso_backend.geometry.voxel_index import offsets
from gesso_backend.models.trellis.sampler import FlowCondition, sample
from gesso_backend.models.trellis.v2.stages import CELL, published_sampling

_META = torch.device("meta")
_PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)


class OperationCount(TorchDispatchMode):
    """Views cost nothing, and are left out. Attention is one operation, as where it is fused."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operations = self.flop = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        self.operations += not operation.is_view and operation != torch.ops.aten._unsafe_view.default
        if operation in _PRODUCTS:
            self.flop += 2 * result.numel() * len(args[-1])
        return result

    def attend(self, queries: Tensor, keys: Tensor, *_: object, **__: object) -> Tensor:
        self.flop += 4 * queries.numel() * keys.shape[-2]
        return queries.clone()


@torch.no_grad()
def main() -> None:
    voxels, condition = trellis.usual_voxels(torch.device("cpu")), _condition(1374)
    dense, sparse = _empty(1, 8, 16, 16, 16), _empty(len(voxels), 8)
    print(f"TRELLIS, with {len(voxels):,} voxels and {trellis.PUBLISHED.steps} steps of each flow")
    structure, detail, decoder = (
        trellis2.empty_network(next(trellis.CONFIGS.rglob(f"{name}_*.json")), torch.float16)
        for name in ("ss_flow", "slat_flow", "slat_dec_gs")
    )
    _show("Structure flow", lambda: sample(structure, dense, condition, trellis.PUBLISHED))
    with OnShapes():  # the voxels' tables need values
        _show("Detail flow", lambda: sample(partial(detail, voxels=voxels), sparse, condition, trellis.PUBLISHED))
        _show("Splat decoder", lambda: decoder(sparse, voxels))

    print("TRELLIS.2, with a ball that fills the grid and its published steps")
    _show_second("Structure flow", "sparse_structure", "ss_flow_img_dit_1_3B_64", 512, dense)
    for size in (512, 1024):
        grid = offsets(side := size // CELL, torch.device("cpu"))
        cells = grid[((grid + 0.5 - side / 2).norm(dim=1) - side / 2).abs() < 0.75].to(_META)
        noise, where = _empty(len(cells), 32), f"at {size}, on {len(cells):,} cells"
        shape, material = (f"slat_flow_{kind}_dit_1_3B_{size}" for kind in ("img2shape", "imgshape2tex"))
        _show_second(f"Shape flow {where}", "shape_slat", shape, size, noise, cells=cells)
        _show_second(f"Material flow {where}", "tex_slat", material, size, noise, cells=cells, shape=noise)


def _show_second(label: str, stage: str, name: str, size: int, noise: Tensor, **given: Tensor) -> None:
    published = json.loads((trellis2.CONFIGS / "pipeline.json").read_bytes())["args"][f"{stage}_sampler"]
    flow = trellis2.empty_network(trellis2.CONFIGS / f"ckpts/{name}_bf16.json", torch.bfloat16)
    condition = _condition(5 + (size // 16) ** 2)
    _show(label, lambda: sample(partial(flow, **given), noise, condition, published_sampling(published)))


def _show(label: str, work: Callable[[], object]) -> None:
    with OperationCount() as count, mock.patch("torch.nn.functional.scaled_dot_product_attention", count.attend):
        work()
    print(f"  {label}: {count.operations:,} operations, {count.flop / 1e12:.1f} TFLOP", flush=True)


def _condition(tokens: int) -> FlowCondition:
    return FlowCondition([_empty(1, tokens, 1024)], _empty(1, 1, 1024))


def _empty(*shape: int) -> Tensor:
    return torch.empty(shape, device=_META)
