"""The material score: how often DINOv2 takes a painted material for the one that was asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from PIL import Image, ImageDraw
from torch import Tensor

from training.image_model.materials import Materials
from training.image_model.networks import load_pipeline
from training.image_model.solids import VIEW_SIZE, curved_panel
from training.image_model.vocabulary import Finish

JUDGE = "facebook/dinov2-small"
CROP = 168  # 12 of the judge's patches
REFERENCES = 8  # training pictures averaged for each material
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
SHEET_COLUMNS = 8


@dataclass(frozen=True)
class DenoiserSampling:
    steps: int
    guidance: float
    samples: int  # for each material


@dataclass(frozen=True)
class MaterialScore:
    """Shares of pictures whose nearest reference is the right material's."""

    painted: float
    training: float  # of fresh training pictures: about the best that an image model can do
    chance: float


@torch.no_grad()
def score_image_model(materials: Materials, weights: Path, sampling: DenoiserSampling, sheet: Path) -> MaterialScore:
    """Score the image model in `weights`, and write its first sample of each material to `sheet`."""
    device = materials.rng.device
    judge = transformers.AutoModel.from_pretrained(JUDGE).to(device)
    finishes = [Finish(material) for material in materials.vocabulary.materials]
    names = [finish.material.name for finish in finishes]
    panels = curved_panel(len(finishes), device)

    def embed_training_pictures(rounds: int) -> Tensor:
        return torch.stack([_embed(judge, materials.paint(panels, finishes)) for _ in range(rounds)])

    references = F.normalize(embed_training_pictures(REFERENCES).mean(0), dim=-1)
    training = embed_training_pictures(sampling.samples)
    pipeline = load_pipeline(weights).to(device)
    painted = [paint(pipeline, names, panels.depth, sampling, seed) for seed in range(sampling.samples)]
    write_sheet(painted[0], names, sheet)
    return MaterialScore(
        painted=_accuracy(torch.stack([_embed(judge, pictures) for pictures in painted]), references),
        training=_accuracy(training, references),
        chance=1 / len(finishes),
    )


def paint(pipeline: Any, prompts: list[str], depth: Tensor, sampling: DenoiserSampling, seed: int) -> Tensor:
    """One picture for each prompt and depth map, (prompts, 3, size, size), sRGB in 0..1."""
    generator = torch.Generator().manual_seed(seed)
    pictures = [
        pipeline(
            prompt,
            image=view.expand(1, 3, -1, -1),
            num_inference_steps=sampling.steps,
            guidance_scale=sampling.guidance,
            generator=generator,
            output_type="pt",
        ).images
        for prompt, view in zip(prompts, depth, strict=True)
    ]
    return torch.cat(pictures)


def _embed(judge: Any, pictures: Tensor) -> Tensor:
    """Unit class tokens of the pictures' centres, (pictures, features)."""
    margin = (VIEW_SIZE - CROP) // 2
    centres = pictures[..., margin:-margin, margin:-margin]
    mean, std = (pictures.new_tensor(values).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return F.normalize(judge((centres - mean) / std).pooler_output, dim=-1)


def _accuracy(embeddings: Tensor, references: Tensor) -> float:
    """embeddings: (samples, materials, features). references: (materials, features)."""
    nearest = (embeddings @ references.T).argmax(-1)
    return (nearest == torch.arange(len(references), device=nearest.device)).float().mean().item()


def write_sheet(pictures: Tensor, labels: list[str], path: Path) -> None:
    """Save (pictures, 3, size, size), sRGB in 0..1, as a labelled grid."""
    size = pictures.shape[-1]
    rows = -(-len(pictures) // SHEET_COLUMNS)
    sheet = Image.new("RGB", (SHEET_COLUMNS * size, rows * size))
    pixels = (pictures * 255).round().byte().movedim(1, -1).cpu().numpy()
    for index, (picture, label) in enumerate(zip(pixels, labels, strict=True)):
        cell = Image.fromarray(picture)
        ImageDraw.Draw(cell).text((6, 4), label, "white", font_size=16, stroke_width=2, stroke_fill="black")
        row, column = divmod(index, SHEET_COLUMNS)
        sheet.paste(cell, (column * size, row * size))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)
