"""The real backend, on small random models in the hub's layout."""

import shutil

import bpy
import numpy as np
import pytest

import gesso
from gesso.cli import main
from gesso.jobs import scheduler
from gesso.scene.geometry import meshes
from gesso.scene.shading import materials
from gesso.scene.splats import data
from gesso_backend.core.registry import catalogue
from tests.support import files, random_models, random_shape_generators, random_trellis2, scenes
from tests.support.generated_shapes import two_tone_disc

QUICK = {"triangles": 3000, "size": 128, "seed": 1}


@pytest.fixture(scope="module", autouse=True)
def real_backend(tmp_path_factory):
    scheduler.shut_down()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GESSO_PYTHON")
        patch.setenv("GESSO_HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("trellis", "trellis-text"):
            random_shape_generators.install_small_trellis(name)
        random_shape_generators.install_red_remover()
        random_models.install_small("sd15")
        yield
        scheduler.shut_down()


def test_pictures_become_a_glb(tmp_path, capfd):
    two_tone_disc().save(tmp_path / "front.png")
    two_tone_disc().rotate(90, expand=True).save(tmp_path / "side.webp")
    words = ["--image", tmp_path / "front.png", "--image", tmp_path / "side.webp", "-o", tmp_path / "out.glb"]
    assert main(["mesh", *map(str, words), *(f"--{name}={value}" for name, value in QUICK.items())]) == 0
    assert "(model trellis, seed 1)" in capfd.readouterr().out
    (obj,) = files.read(tmp_path / "out.glb")
    assert 2000 < len(obj.data.polygons) <= 3000
    assert len(materials.images_in(obj.data.materials[0])) == 2
    assert scenes.surface_colours(obj)[1].std(0).min() > 2


def test_a_prompt_and_a_blockout_go_to_the_text_models_second_stage():
    tower = scenes.add("cone", scale=(1, 1, 2))
    result = gesso.mesh("a tower", blend="a tree", like=tower, **QUICK)
    assert result.recipe["options"]["model"] == "trellis-text"
    scenes.assert_game_ready(obj := result.objects[0], 3000)
    points = meshes.positions(obj.data)
    assert np.abs(points[points[:, 2] > 3.2, :2]).max() < 0.6 < np.abs(points[points[:, 2] < 1, :2]).max()


def test_an_image_model_draws_a_prompt_the_same_way_for_one_seed():
    first, same, other = (gesso.picture("a chest", seed=seed).images[0] for seed in (1, 1, 2))
    assert np.array_equal(scenes.pixels(first), scenes.pixels(same))
    assert not np.array_equal(scenes.pixels(first), scenes.pixels(other))

    result = gesso.mesh("a chest", via_picture=True, image_kind="plain", **QUICK)
    assert (result.recipe["options"]["model"], result.recipe["picture"]["options"]["model"]) == ("trellis", "sd15")
    assert np.array_equal(scenes.pixels(result.images[-1]), scenes.pixels(first))
    assert result.images[-1].users
    assert list(bpy.data.objects) == result.objects


@pytest.mark.slow
def test_trellis2_takes_a_prompt_by_way_of_a_picture():
    random_trellis2.install_small()
    try:
        result = gesso.mesh("a chest", model="trellis2", resolution=512, image_kind="plain", retries=0, **QUICK)
    finally:  # or auto would take it in the other tests
        shutil.rmtree(catalogue.model("trellis2").parts["base"].own_folder)
    assert (result.recipe["options"]["model"], result.recipe["picture"]["options"]["model"]) == ("trellis2", "sd15")
    assert scenes.shader(result.objects[0].data.materials[0]).inputs["Metallic"].links


def test_one_generation_gives_the_mesh_and_the_splats(tmp_path):
    two_tone_disc().save(tmp_path / "front.png")
    # Random weights make fragments, and only a job with a mesh would sample again.
    mesh, both = gesso.mesh(image=tmp_path / "front.png", splats=True, retries=0, **QUICK).objects
    (alone,) = gesso.splats(image=tmp_path / "front.png", seed=1).objects
    assert np.array_equal(data.read(both).sh_coeffs, data.read(alone).sh_coeffs)
    assert np.ptp(data.read(alone).means, axis=0).max() == pytest.approx(1, abs=0.05)
    assert np.allclose(np.ptp(data.read(both).means, axis=0), mesh.dimensions, atol=0.3)
