"""The image model's recipe, run for a few steps on made-up swatches."""

import json
import random
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
import torch
from PIL import Image

from training.image_model.denoiser import start_from, start_from_scratch, train_denoiser
from training.image_model.materials import SWATCH_SIZE, Materials
from training.image_model.networks import load_pipeline
from training.image_model.score import DenoiserSampling, paint
from training.image_model.settings import Settings
from training.image_model.solids import curved_panel
from training.image_model.vae import train_vae
from training.image_model.vocabulary import Finish
from training.optimiser import Budget
from training.rng import Rng

LABELS = {
    "materials": [
        {"words": ["brick", "bricks"], "contrast": 1.0, "swatches": [0, 1]},
        {"words": ["moss"], "contrast": 1.0, "swatches": [1, 2]},
    ],
    "colours": [{"words": ["blue"], "srgb": [0.2, 0.3, 0.7]}],
    "weathering": [{"words": ["mossy"], "material": "moss"}],
    "common": ["a", "view"],
    "filler": ["abacus"],
}


@pytest.fixture
def materials(tmp_path: Path) -> Materials:
    """Red bricks with level joints, and plain green moss."""
    sheet = np.empty((SWATCH_SIZE, 2 * SWATCH_SIZE, 3), np.uint8)
    sheet[:, :SWATCH_SIZE] = (170, 50, 40)
    sheet[::8, :SWATCH_SIZE] = 220
    sheet[:, SWATCH_SIZE:] = (50, 130, 40)
    Image.fromarray(sheet).save(tmp_path / "swatches.webp", lossless=True)
    (tmp_path / "labels.json").write_text(json.dumps(LABELS), encoding="utf-8")
    random.seed(0)
    torch.manual_seed(0)
    return Materials(tmp_path, Rng(torch.device("cpu")))


def test_pictures_show_their_finish(materials: Materials) -> None:
    brick, moss = materials.vocabulary.materials
    finishes = [Finish(brick), Finish(moss), Finish(brick, colour=materials.vocabulary.colours[0])]

    pictures = materials.paint(curved_panel(3, materials.rng.device), finishes)

    assert pictures.mean((2, 3)).argmax(1).tolist() == [0, 1, 2]  # red, green, blue
    for wall in (pictures[0], pictures[2]):  # The joints stay level, and survive the dye.
        assert wall.diff(dim=1).abs().mean() > 0.01 > wall.diff(dim=2).abs().mean()


def test_an_image_model_trains_from_nothing_and_runs_in_diffusers(materials: Materials, tmp_path: Path) -> None:
    first, resumed = tmp_path / "first", tmp_path / "resumed"
    settings = Settings(Budget(steps=2), size=16, solids=2, pictures=4, batch=4)
    train_vae(materials, settings, first)
    start_from_scratch(materials, settings, first)
    start_from(first, resumed)

    losses = train_denoiser(materials, Settings(Budget(steps=10), size=16, solids=2, pictures=4, batch=4), resumed)

    assert mean(losses[-3:]) < mean(losses[:3])
    vae_file = "image_model/vae/diffusion_pytorch_model.safetensors"
    assert (resumed / vae_file).read_bytes() == (first / vae_file).read_bytes()
    # A new ControlNet adds exactly nothing, so depth can matter only if trained weights reached the files.
    pipeline = load_pipeline(resumed)
    near, empty = (
        paint(pipeline, ["blue brick"], torch.full((1, 1, 16, 16), depth), DenoiserSampling(2, 2.0, 1), seed=0)
        for depth in (1.0, 0.0)
    )
    assert near.shape == (1, 3, 16, 16)
    assert near.isfinite().all()
    assert not torch.equal(near, empty)
