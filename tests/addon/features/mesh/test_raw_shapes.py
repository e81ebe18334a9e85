"""Whole jobs on a raw mesh with a known material."""

import numpy as np
import pytest
import torch

import gesso
from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from tests.support import scenes
from tests.support.raw_meshes import edge_uses

pytestmark = pytest.mark.usefixtures("encoders")


def values_on(obj, socket):
    """The middles of its triangles, and what the input's picture holds there."""
    surface = evaluation.read_base(obj)
    texels = scenes.pixels(scenes.shader(obj.data.materials[0]).inputs[socket].links[0].from_node.image)
    columns, rows = (surface.uv_maps[None][surface.corners].mean(1) * texels.shape[1::-1]).astype(int).T
    return surface.positions[surface.vertices].mean(1), texels[rows, columns] / 255


def test_a_bowl_stays_open_at_each_level_and_has_the_generators_material():
    result = gesso.mesh("raw bowl", triangles=600, size=256, lods=1, collider=True, height=1, seed=2)
    for obj, budget in zip(result.objects[:2], (600, 300), strict=True):
        surface = evaluation.read_base(obj)
        borders, clashes = edge_uses(torch.tensor(surface.vertices))
        assert (0.9 * budget < len(surface.vertices) <= budget, borders > 10, clashes) == (True, True, 0)
        assert surface.areas.sum() == pytest.approx(2 * np.pi, rel=0.05)
    for socket, axis in (("Base Color", 0), ("Metallic", 1), ("Roughness", 2), ("Alpha", 0)):
        places, values = values_on(result.objects[0], socket)
        expected = (places[:, axis] - (axis == 2)) / 2 + 0.5
        assert np.percentile(np.abs(values[:, 0] - expected), 95) < 0.02


@pytest.mark.slow
def test_a_material_that_is_all_but_opaque_gets_no_alpha_and_takes_have_their_own():
    result = gesso.mesh("opaque raw bowl", triangles=600, size=128, takes=2, quads=True, seed=2)
    material = result.objects[0].data.materials[0]
    assert not scenes.shader(material).inputs["Alpha"].links
    assert (len(materials.images_in(material)), len(result.takes)) == (4, 2)
    assert "triangles were paired" in result.notes[0]
