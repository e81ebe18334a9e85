"""A shape that has fallen apart is sampled again, and one that rightly has parts is kept."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from gesso_backend.core.data import InputImage
from gesso_backend.core.progress import Reporter
from gesso_backend.features.mesh import generate
from gesso_backend.features.mesh.spec import MeshOptions, ShapeRequest
from gesso_backend.geometry.fragments import pieces_of
from gesso_backend.models.protocols import GeneratedShape
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_shape_generators, shapes
from tests.support.generated_shapes import as_shape


def balls(*places):
    """Each is x, z and the radius."""
    return as_shape(shapes.join(*(shapes.moved(shapes.ball(radius), x, 0, z) for x, z, radius in places)))


WHOLE, PAIR = balls((0, 0, 1)), balls((0, 0, 1), (2.5, -0.5, 0.5))
FLOATING, WORSE = balls((0, 0, 1), (0, 2, 0.6)), balls((0, 0, 1), (0, 2.5, 1), (2, 1.5, 0.5))


@pytest.mark.parametrize(
    ("shape", "count", "broken"),
    [
        (WHOLE, 1, False),
        (PAIR, 2, False),
        (balls((0, 0, 1), (0, 2.02, 1), (0, 4.04, 1)), 3, False),  # each on the one below
        (balls((0, 0, 1), (0, 2, 0.2)), 2, False),  # a small part in the air
        (FLOATING, 2, True),
        (balls((0, 0, 0.3), (0, 2, 1)), 2, True),  # the largest in the air
    ],
)
@pytest.mark.parametrize("size", [0.001, 1000])
def test_a_shape_is_broken_if_much_of_it_hangs_in_the_air(shape, count, broken, size):
    pieces = pieces_of(shape.scale_translate(size, 5 * size))
    assert (pieces.count, pieces.broken) == (count, broken)


@pytest.fixture
def run(monkeypatch, home):
    """The shape generator gives the shapes in turn. Returns the result, and the seeds that it was asked for."""
    for name in ("minilm", "dinov2-small"):
        random_shape_generators.pretend_installed(name)
    monkeypatch.setattr(generate, "cells_for", lambda _: 32)

    def generated(samples, pictures=(), blockout=None, **options):
        waiting, seeds = list(samples), []

        class Scripted:
            def generate(self, _, given):
                seeds.extend(given)
                return [GeneratedShape(waiting.pop(0)) for _ in given]

        monkeypatch.setattr(ModelCache, "get", lambda *_: Scripted())
        request = ShapeRequest(MeshOptions("cup", model="starter", **options), [*pictures], None, blockout)
        return generate.run(request, ModelCache(torch.device("cpu")), Reporter()), seeds

    return generated


def counts(result):
    return [pieces_of(as_shape(solid)).count for solid in result.solids]


def test_only_the_broken_take_is_sampled_again_and_its_recipe_does_the_same(run):
    result, seeds = run([WHOLE, WORSE, None, WHOLE], seed=7, takes=2)
    assert (counts(result), len(set(seeds))) == ([1, 1], 4)
    assert result.notes == ["Seed 8 first came out in 3 fragments, so it was sampled again."]
    options = result.recipes[1]["options"]
    again, same = run([WORSE, None, WHOLE], seed=options["seed"], retries=options["retries"])
    assert (options["seed"], same) == (8, seeds[1:])
    assert np.array_equal(again.solids[0].positions, result.solids[1].positions)


def test_past_the_limit_the_best_is_kept_and_reported(run):
    result, seeds = run([WORSE, FLOATING, WORSE, WORSE], seed=2**31 - 1, retries=3)
    assert (counts(result), len(seeds)) == ([2], 4)
    assert result.notes[0].startswith("Seed 2147483647 came out in 2 fragments, the best of 4 samples.")
    assert run([WORSE], seed=0, retries=0)[0].notes[0].startswith("Seed 0 came out in 3 fragments. ")


def test_parts_that_stand_or_that_the_input_has_are_kept(run):
    assert run([PAIR], seed=0)[0].notes == ["The shape of seed 0 is in 2 separate pieces."]
    draw = ImageDraw.Draw(picture := Image.new("RGB", (100, 200), "white"))
    draw.ellipse((10, 110, 90, 190), "red")
    draw.ellipse((25, 20, 75, 70), "red")
    picture.save(file := io.BytesIO(), "PNG")
    for given in ({"pictures": [InputImage("a", file.getvalue())]}, {"blockout": FLOATING.to_numpy()}):
        result, seeds = run([FLOATING], seed=0, **given)
        assert (counts(result), seeds, result.notes) == ([2], [0], [])
