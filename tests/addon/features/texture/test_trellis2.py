"""A known voxel material, through a whole job in Blender."""

import numpy as np
import pytest

import gesso
from gesso.jobs import scheduler
from tests.support import files, hero, known_voxels, random_trellis2, scenes
from tests.support.generated_shapes import two_tone_disc
from tests.support.launcher import write_launcher

KNOWN = "import pytest, tests.support.known_voxels as known; known.decode_known_material(pytest.MonkeyPatch())"


@pytest.fixture
def picture(tmp_path, home, monkeypatch):
    random_trellis2.install_small()
    scheduler.shut_down()
    monkeypatch.setenv("GESSO_PYTHON", write_launcher(tmp_path / "python", KNOWN))
    two_tone_disc().save(tmp_path / "disc.png")
    yield str(tmp_path / "disc.png")
    scheduler.shut_down()


def test_it_arrives_on_udim_and_mirrored_uvs(picture, tmp_path):
    scenes.transform_uvs(cube := scenes.add(location=(5, -3, 2)), hero.two_tiles)
    result = gesso.texture(cube, model="trellis2", reference=picture, size=512, steps=1)
    colour, roughness, metallic = result.images
    assert [tile.number for tile in colour.tiles] == [1001, 1002]
    assert np.abs(scenes.pixels(metallic)[..., 0] - 255 * 0.3).max() == pytest.approx(255 * 0.2, abs=2)
    assert np.abs(scenes.pixels(roughness)[..., 0] - 255 * 0.7).max() == pytest.approx(255 * 0.2, abs=2)
    files.write(tmp_path / "cube.glb")
    assert error(*files.read(tmp_path / "cube.glb"), [5, -3, 2]) <= 2

    scenes.reset()
    scenes.transform_uvs(flipped := scenes.add(), lambda uvs: uvs * [-1, 1] + [1, 0])
    gesso.texture(flipped, model="trellis2", reference=picture, size=512, steps=1)
    assert error(flipped) <= 2

    scenes.reset()
    half = scenes.add("plane", location=(1, 0, 0))
    half.modifiers.new("Mirror", "MIRROR").mirror_object = scenes.add("cube", location=(0, 0, 0))
    gesso.texture(half, model="trellis2", reference=picture, size=512, steps=1)
    points, colours = scenes.surface_colours(half)
    either = [
        known_voxels.material_of(np.abs(points[:, :1]) * [side, 0, 0] / 2 + points * [0, 0.5, 0]) for side in (1, -1)
    ]
    assert min(np.abs(colours - 255 * each[:, :3].numpy()).max() for each in either) <= 2


def error(obj, centre=0):
    points, colours = scenes.surface_colours(obj)
    return np.abs(colours - 255 * known_voxels.material_of(points - centre)[:, :3].numpy()).max()
