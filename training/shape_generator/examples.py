"""A pool of pictures, encoded once, since the picture encoder costs ten times what a step of the flow does."""

import logging
import random
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.models.trellis.encoders import picture_tokens
from training.acceleration import mixed_precision
from training.shape_generator.pictures import picture
from training.shape_generator.settings import PICTURE_SIZE, POOLED
from training.shape_generator.shapes import ShapeSet

SKETCHES = 0.15  # their share of the pictures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShapeExamples:
    shapes: Tensor  # (examples,)
    stretches: Tensor  # (examples, 3)
    tokens: Tensor  # (examples, tokens, width), fp16

    def store(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file({entry.name: getattr(self, entry.name) for entry in fields(self)}, path)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        return cls(**load_file(path, str(device)))


@torch.no_grad()
def make_examples(shapes: ShapeSet, dino: Any, each: int) -> ShapeExamples:
    owners = shapes.training.repeat_interleave(each)
    stretches, tokens = shapes.stretches(owners), []
    for shape, scales in zip(shapes.training.tolist(), stretches.split(each), strict=True):
        mesh = shapes.mesh(shape)
        pictures = [
            picture(_stretched(mesh, scale), PICTURE_SIZE, random.random() < SKETCHES, shapes.rng) for scale in scales
        ]
        with mixed_precision(shapes.rng.device):
            tokens.append(picture_tokens(dino, torch.stack(pictures), POOLED).half())
        if len(tokens) % 100 == 0:
            log.info("examples: %d of %d shapes", len(tokens), len(shapes.training))
    return ShapeExamples(owners, stretches, torch.cat(tokens))


def _stretched(mesh: TorchTriMesh, scales: Tensor) -> TorchTriMesh:
    """Negative scales mirror it, and leave it the right way out."""
    triangles = mesh.triangles.flip(1) if scales.prod() < 0 else mesh.triangles
    return replace(mesh, positions=mesh.positions * scales, triangles=triangles)
