"""The shape generator's recipe, run for a few steps on made-up shapes."""

import json
import random
from dataclasses import replace
from statistics import mean

import numpy as np
import torch
import transformers

from gesso_backend.core.registry import catalogue
from gesso_backend.features.mesh import shape_generators
from gesso_backend.images.foreground import Foreground
from gesso_backend.runtime.model_cache import ModelCache
from tests.support.generated_shapes import two_tone_disc
from training.optimiser import Budget
from training.rng import Rng
from training.shape_generator.__main__ import main
from training.shape_generator.examples import ShapeExamples
from training.shape_generator.flow import train_flow
from training.shape_generator.score import ShapeMetrics, likeness, nearest_neighbour_accuracy
from training.shape_generator.shapes import ShapeSet


def test_a_shape_generator_trains_from_nothing_resumes_and_runs_in_the_product(tmp_path, home):
    coverage = np.zeros((3, 16, 16, 16), np.uint8)
    coverage[0, 1:15, 1:15, 6:10] = coverage[1, 6:10, 6:10, 1:15] = coverage[2, 1:15, 1:15, 1:15] = 8
    np.savez(tmp_path / "shapes.npz", coverage=coverage, levels=8, held_out=[False, False, True])
    np.savez(tmp_path / "captions.npz", embeddings=np.eye(3, 384, dtype=np.float32), of_shape=[[0], [1], [2]])
    encoder = catalogue.model("dinov2-small").parts["base"]
    config = transformers.Dinov2Config(hidden_size=384, num_hidden_layers=1, num_attention_heads=6, mlp_ratio=1)
    transformers.Dinov2Model(config).save_pretrained(encoder.own_folder)
    (encoder.own_folder / "preprocessor_config.json").write_text("{}")
    starter = catalogue.model(shape_generators.STARTER)
    own = replace(starter.parts["base"], bundled="")

    quick = ["--autoencoder-seconds", "1", "--seconds", "1", "--pictures", "2", "--batch", "2", "--device", "cpu"]
    main(["all", str(tmp_path), str(own.own_folder), "--encoder", str(encoder.own_folder), *quick])

    examples = ShapeExamples.load(own.own_folder / "examples.safetensors", torch.device("cpu"))
    assert examples.shapes.tolist() == [0, 0, 1, 1]  # and never the one that is held out
    random.seed(0)
    torch.manual_seed(0)
    shapes, stored = ShapeSet(tmp_path, Rng(torch.device("cpu"))), own.own_folder / "ckpts/ss_flow.safetensors"
    first = train_flow(shapes, examples, own.own_folder, Budget(steps=100), batch=2)
    before = stored.read_bytes()
    resumed = train_flow(shapes, examples, own.own_folder, Budget(steps=5), batch=8, resume=True)
    assert (mean(resumed) < 0.9 * mean(first[:5]), stored.read_bytes() != before) == (True, True)

    trained = replace(starter, parts={"base": own, "pictures": encoder})
    shape_generator = ModelCache(torch.device("cpu")).get(trained)
    shape_generator.samplings = [replace(shape_generator.samplings[0], steps=2)]
    with torch.inference_mode():
        (logits,) = shape_generator.structures(shape_generator.read([Foreground(two_tone_disc())]), [torch.Generator()])
    assert logits.shape == (48, 48, 48)
    # The bundled weights are what this recipe makes.
    for name in (name for name in own.files if name.endswith(".json")):
        bundled = starter.parts["base"].own_folder / name
        assert json.loads(bundled.read_text()) == json.loads((own.own_folder / name).read_text())


def test_the_scores_on_known_shapes():
    low, high = torch.zeros(2, 1, 1, 40, 40, 40)
    low[..., 10:30, 10:30, 2:10] = high[..., 10:30, 10:30, 6:14] = 1
    assert likeness(low, low) == ShapeMetrics(1, 0, 1)
    shifted = likeness(low, high)
    assert (shifted.iou, 0.05 < shifted.chamfer < 0.1, 0.1 < shifted.f_score < 0.5) == (0.333, True, True)
    assert nearest_neighbour_accuracy(torch.cat([low, low]), torch.cat([high, high])) == 1
    assert nearest_neighbour_accuracy(torch.cat([low, high]), torch.cat([low, high])) == 0
