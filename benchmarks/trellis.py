"""Full-size TRELLIS with random weights, stage by stage. On a processor, each flow takes one step."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

from benchmarks.assets import SHARED
from benchmarks.speed.timing import seconds
from gesso_backend.models.trellis import checkpoints, encoders
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.runtime import devices

CONFIGS = SHARED / "trellis/configs/image-large"
PUBLISHED = FlowSampling(steps=50, cfg_strength=3.0, cfg_interval=(0.5, 1.0), rescale_t=3.0)
_DINO = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "image_size": 518, "patch_size": 14}


@torch.inference_mode()
def main() -> None:
    device = devices.best_device()
    on_cpu, dtype = device.type == "cpu", devices.precision(device)
    sampling = replace(PUBLISHED, steps=1, cfg_strength=0) if on_cpu else PUBLISHED
    voxels = usual_voxels(device)
    tokens = torch.randn(1, 1374, 1024, device=device)
    condition = FlowCondition([tokens], torch.zeros_like(tokens[:, :1]))
    dense, sparse = torch.randn(1, 8, 16, 16, 16, device=device), torch.randn(len(voxels), 8, device=device)
    stages: dict[str, Callable[[Any], object]] = {
        "encoder": lambda dino: encoders.picture_tokens(dino, torch.rand(1, 3, 518, 518, device=device), None),
        "ss_flow": lambda flow: sample(flow, dense, condition, sampling),
        "ss_dec": lambda decoder: decoder(dense),
        "slat_flow": lambda flow: sample(partial(flow, voxels=voxels), sparse, condition, sampling),
        "slat_dec_gs": lambda decoder: decoder(sparse, voxels),
        "slat_dec_mesh": lambda decoder: decoder(sparse, voxels),
    }
    print(f"{len(voxels):,} voxels, {dtype}, {'one unguided step' if on_cpu else '50 steps'} of each flow")
    for name, stage in stages.items():
        work = partial(stage, _network(name, dtype).to(device))
        time = min(seconds(work) for _ in range(1 if on_cpu else 2))
        peak = f", {torch.cuda.max_memory_allocated() / 1e9:.1f} GB at most so far" if device.type == "cuda" else ""
        print(f"{name}: {time:.2f} s{peak}", flush=True)


def usual_voxels(device: torch.device) -> Voxels:
    """Random weights would give any number, so the later stages get a shell of the usual 20,000 or so."""
    grid = torch.cartesian_prod(*[torch.arange(64, device=device)] * 3)
    return Voxels(grid[((grid - 31.5).norm(dim=1) - 30).abs() < 0.88])


def _network(name: str, dtype: torch.dtype) -> Any:
    if name == "encoder":
        return transformers.Dinov2WithRegistersModel(transformers.Dinov2WithRegistersConfig(**_DINO)).eval()
    (config,) = CONFIGS.rglob(f"{name}_*.json")
    description = json.loads(config.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        (stem := Path(folder, name)).with_suffix(".json").write_text(json.dumps(description))
        likes = checkpoints.build(description).state_dict()
        tensors = {key: torch.randn(like.shape).mul_(0.02).half() for key, like in likes.items()}
        save_file(tensors, stem.with_suffix(".safetensors"))
        return checkpoints.load(stem, dtype)
