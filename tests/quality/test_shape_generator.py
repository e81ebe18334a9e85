"""The really trained starter shape generator, with its published encoders, and the clean-up of a mug."""

import bpy
import numpy as np
import pytest
import torch

import gesso
from benchmarks import assets
from gesso.client import library
from gesso.client.task import Task
from gesso_backend.core.data import InputImage
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.features.mesh import generate
from gesso_backend.features.mesh.spec import MeshOptions, ShapeRequest
from gesso_backend.geometry.fragments import pieces_of
from gesso_backend.geometry.remeshing import coverage, remesh_watertight
from gesso_backend.images.foreground import find_foreground
from gesso_backend.images.image_files import read_input_image
from gesso_backend.models.protocols import ShapeInputs
from gesso_backend.runtime.model_cache import ModelCache
from tests.quality.cases import on
from tests.support import made_assets, scenes, shapes
from tests.support.generated_shapes import as_shape, is_closed, volume
from training.shape_generator.score import likeness


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(tmp_path_factory.mktemp("home")))
        try:
            for name in ("minilm", "dinov2-small"):
                Task(library.download(name)).result()
        except GessoError as error:
            if error.code != Code.NETWORK:
                raise
            pytest.skip(f"needs the model hub: {error.cause}")
        yield


@on("tankard.glb", "mug.glb")
def test_a_mug_keeps_its_inside(asset):
    mug = as_shape(assets.mesh_of(assets.load(asset.stem))).centred()
    solid = remesh_watertight(mug, 128)
    assert is_closed(solid.triangles)
    kept = volume(solid.positions, solid.triangles) / volume(mug.positions, mug.triangles)
    print(f"{kept:.1%} of its volume")
    assert kept == pytest.approx(1, rel=0.1)


@on(*made_assets.PICTURES, "chair.png", "robot.png", "teapot.png", "sketch_cat_with_wings.png")
def test_each_picture_is_read_for_what_it_is(asset):
    name = asset.stem
    picture = read_input_image(InputImage(name, asset.read_bytes()))
    subject = find_foreground(picture, name, "auto", remove_background=pytest.fail)
    assert subject.sketch == name.startswith("sketch")
    share = (np.array(subject.cutout)[..., 3] > 128).mean()
    print(f"{share:.0%} of the picture")
    assert 0.1 < share < 0.35


def assert_is_a_chair(points):
    """Which stands on the origin, and is one high."""
    seat, back = points[points[:, 2] < 0.5], points[points[:, 2] > 0.75]
    print(f"its back is {np.ptp(back[:, 1]) / np.ptp(seat[:, 1]):.2f} as deep as its seat, at {back[:, 1].mean():.2f}")
    assert np.ptp(back[:, 1]) < 0.5 * np.ptp(seat[:, 1])
    assert back[:, 1].mean() > 0.1  # so it faces the front


@on("kitchen_chair.png")
def test_a_picture_of_a_chair_gives_the_shape_of_one(asset, encoders):
    picture = InputImage(asset.name, asset.read_bytes())
    request = ShapeRequest(MeshOptions(image=(asset.name,), seed=1, model="starter"), [picture])
    points = generate.run(request, ModelCache(torch.device("cpu")), Reporter()).solids[0].positions
    low, high = points.min(0), points.max(0)
    assert_is_a_chair((points - [*(low + high)[:2] / 2, low[2]]) / (high - low)[2])


@pytest.mark.slow
@on("kitchen_chair.png", "chair.png")
def test_a_picture_of_a_chair_becomes_a_chair(asset, encoders, starter):
    (obj,) = gesso.mesh(image=asset, triangles=2000, size=256, seed=1, height=1).objects
    assert_is_a_chair(scenes.assert_game_ready(obj, 2000).positions)
    assert list(bpy.data.objects) == [obj]


@torch.inference_mode()
def test_prompts_their_blend_and_a_blockout_lead_the_shape(encoders):
    generator = ModelCache(torch.device("cpu")).get(MeshOptions("any", model="starter").candidates()[0])

    def uprightness(*inputs):
        made = generator.generate(ShapeInputs(*inputs), range(3))
        sides = [np.ptp(each.shape.positions.numpy(), axis=0) for each in made]
        return np.mean([each[2] / each[:2].max() for each in sides])

    assert uprightness("a car") < 0.7 < 1 < uprightness("a tree")
    assert uprightness("a car", "a tree", 0.1) < 0.7 < 1 < uprightness("a car", "a tree", 0.9)

    fir = as_shape(shapes.lathe([0, 0.15, 0.15, 0.8, 0], [0, 0, 0.5, 0.5, 2], rows=4)).centred()
    free, guided = (
        remesh_watertight(generator.generate(ShapeInputs("a tree", blockout=each), [0])[0].shape, 64).centred()
        for each in (None, fir)
    )
    overlaps = [likeness(coverage(each, 32)[None, None], coverage(fir, 32)[None, None]).iou for each in (free, guided)]
    assert overlaps[1] > max(0.6, overlaps[0])


def test_a_lantern_in_fragments_is_sampled_again_and_its_recipe_repeats_it(encoders):
    def shapes_made(**options):
        return generate.run(ShapeRequest(MeshOptions(**options)), ModelCache(torch.device("cpu")), Reporter())

    asked = {"prompt": "an iron lantern", "seed": 3, "model": "starter"}
    assert pieces_of(as_shape(shapes_made(**asked, retries=0).solids[0])).count == 10
    result = shapes_made(**asked)
    assert not pieces_of(as_shape(result.solids[0])).broken
    assert "first came out in 10 fragments" in result.notes[0]
    assert np.array_equal(shapes_made(**result.recipes[0]["options"]).solids[0].positions, result.solids[0].positions)
