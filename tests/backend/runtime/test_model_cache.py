"""What the cache keeps, and what it loads again."""

import math

import torch

from gesso_backend.core.registry import catalogue
from gesso_backend.features.mesh import shape_generators
from gesso_backend.models.protocols import ShapeInputs
from gesso_backend.runtime import model_cache
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_shape_generators, shapes
from tests.support.generated_shapes import as_shape

CPU = torch.device("cpu")


def test_a_model_whose_files_have_moved_is_loaded_again(home, tmp_path, monkeypatch):
    random_shape_generators.install_small_trellis("trellis-text")
    models, model = ModelCache(CPU), catalogue.model("trellis-text")
    first = models.get(model)
    assert models.get(model) is first
    monkeypatch.setenv("GESSO_HOME", str(tmp_path / "elsewhere"))
    random_shape_generators.install_small_trellis("trellis-text")
    assert models.get(model) is not first


@torch.inference_mode()
def test_a_blockout_is_followed_with_no_memory_to_spare(home, monkeypatch):
    random_shape_generators.install_starter_encoders()
    monkeypatch.setattr(model_cache, "_SPARE_IN_SYSTEM", math.inf)
    (model,) = shape_generators.candidates("starter", ["prompts"])
    inputs = ShapeInputs("a chair", blockout=as_shape(shapes.ball()), steps=1)
    (made,) = ModelCache(CPU).get(model).generate(inputs, [1])
    assert len(made.shape.triangles)
