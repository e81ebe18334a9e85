"""How well a shape generator rebuilds the held-out shapes from one picture each, beside simply looking a shape up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.encoders import picture_tokens
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from training.shape_generator.examples import ShapeExamples
from training.shape_generator.pictures import picture
from training.shape_generator.settings import FILES, PICTURE_SIZE, POOLED, VOXELS
from training.shape_generator.shapes import ShapeSet

_POINTS, _FEWER_POINTS = 4096, 512
_NEAR = 0.03  # of the grid's side, for the F-score


@dataclass(frozen=True)
class ShapeMetrics:
    """Means over the shapes."""

    iou: float
    chamfer: float  # the mean distance to the other surface, both ways, as a share of the grid's side
    f_score: float


@torch.inference_mode()
def score_shape_generator(
    shapes: ShapeSet, examples: ShapeExamples, dino: Any, weights: Path, sampling: FlowSampling
) -> list[str]:
    flow, decoder, encoder = (checkpoints.load(weights / file).to(shapes.rng.device) for file in FILES.values())
    truth, count = shapes.volumes(shapes.held_out, VOXELS), len(shapes.held_out)
    pictures = [picture(shapes.mesh(shape), PICTURE_SIZE, False, shapes.rng) for shape in shapes.held_out.tolist()]
    tokens = picture_tokens(dino, torch.stack(pictures), POOLED)

    def generated(condition: Tensor, sampling: FlowSampling = sampling) -> Tensor:
        noise = shapes.rng.normal(count, flow.config.in_channels, *[flow.config.resolution] * 3)
        return decoder(sample(flow, noise, FlowCondition([condition], torch.zeros_like(condition)), sampling)).sigmoid()

    nearest = (F.normalize(tokens.flatten(1)) @ F.normalize(examples.tokens.flatten(1).float()).T).argmax(1)
    rows = {
        "the right picture": generated(tokens),
        "a shuffled picture": generated(tokens[torch.randperm(count)]),
        "a caption": generated(shapes.captions(shapes.held_out)),
        "retrieval": shapes.volumes(examples.shapes[nearest], VOXELS, examples.stretches[nearest]),
        "the autoencoder alone": decoder(encoder(truth)).sigmoid(),
    }
    lines = [f"{name}: {likeness(made, truth)}" for name, made in rows.items()]
    varied = {
        "no condition": generated(torch.zeros_like(tokens), replace(sampling, cfg_strength=0)),
        "captions": rows["a caption"],
        "training shapes": shapes.volumes(shapes.draw(count), VOXELS),
    }
    return lines + [f"1-NNA, {name}: {nearest_neighbour_accuracy(made, truth):.0%}" for name, made in varied.items()]


def likeness(made: Tensor, truth: Tensor) -> ShapeMetrics:
    """Both are (shapes, 1, x, y, z) shares of solid."""
    ours, theirs = made.flatten(1) > 0.5, truth.flatten(1) > 0.5
    chamfers, f_scores = [], []
    for first, second in zip(_clouds(made, _POINTS), _clouds(truth, _POINTS), strict=True):
        distances = torch.cdist(first, second)
        there, back = distances.amin(1), distances.amin(0)
        precision, recall = (there < _NEAR).float().mean(), (back < _NEAR).float().mean()
        chamfers.append((there.mean() + back.mean()) / 2)
        f_scores.append(2 * precision * recall / (precision + recall).clamp_min(1e-9))
    figures = (ours & theirs).sum(1) / (ours | theirs).sum(1), torch.stack(chamfers), torch.stack(f_scores)
    return ShapeMetrics(*(round(float(each.mean()), 3) for each in figures))


def nearest_neighbour_accuracy(made: Tensor, truth: Tensor) -> float:
    """How often a shape's nearest, by Chamfer distance, is of its own set. A half means that the sets are alike."""
    clouds = torch.stack([*_clouds(made, _FEWER_POINTS), *_clouds(truth, _FEWER_POINTS)])
    one_way = torch.stack([torch.cdist(cloud[None], clouds).amin(2).mean(1) for cloud in clouds])
    is_made = torch.arange(len(clouds), device=clouds.device) < len(made)
    return float((is_made[(one_way + one_way.T).fill_diagonal_(torch.inf).argmin(1)] == is_made).float().mean())


def _clouds(volumes: Tensor, count: int) -> Sequence[Tensor]:
    """Points on each surface, in a grid of side 1. An empty one counts as its centre."""
    clouds = []
    for volume in volumes[:, 0]:
        if not (volume > 0.5).any():
            clouds.append(volume.new_full((count, 3), 0.5))
            continue
        surface = contour_grid(0.5 - volume).surface()
        clouds.append(surface.points(*surface.sample_by_area(count)).positions / len(volume))
    return clouds
